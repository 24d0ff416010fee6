"""Gives library code that draws from a global generator one of ours, and leaves the library as it is."""

import inspect
from types import FunctionType, new_class
from typing import Any


class Shadow:
    """Stands in for a module, with some names replaced."""

    def __init__(self, module: Any, **names: Any) -> None:
        vars(self).update(names, _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


def redirect(instance: Any, **modules: Any) -> None:
    """Make this one object's methods see `modules` under those global names, wherever they draw."""
    kind, methods = type(instance), {}
    for name in dir(kind):
        method = inspect.getattr_static(kind, name, None)
        if inspect.isfunction(method) and any(word.endswith("random") for word in method.__code__.co_names):
            names = method.__globals__ | {key: modules[key] for key in modules.keys() & method.__globals__}
            methods[name] = FunctionType(
                method.__code__, names, name, method.__defaults__, method.__closure__
            )
            methods[name].__kwdefaults__ = method.__kwdefaults__
    if methods:
        own = new_class(kind.__name__, (kind,), exec_body=lambda names: names.update(methods))
        object.__setattr__(instance, "__class__", own)
