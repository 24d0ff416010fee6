"""Finds the layers that prepare a model's images. Importing this imports Keras."""

import os
from typing import Any

from augbridge.core.errors import SpecError
from augbridge.core.keras_internals import nodes_in_order
from augbridge.libraries.host import blaming
from augbridge.libraries.keras.layers import CLASSES, SEQUENCES, children_of, keras, package_of, stock_name
from augbridge.spec import Spec

_ALSO_PREPARING = ("Lambda", "Identity")


def load(path: str | os.PathLike[str]) -> Any:
    with blaming(SpecError, "Keras cannot load this model without running code from it"):
        return keras.saving.load_model(path, compile=False, safe_mode=True)


def spec_inside(layer: Any) -> Spec | None:
    """What a layer from `as_layer` or `export` runs."""
    spec = getattr(layer, "spec", None)
    return spec if isinstance(spec, Spec) else None


def input_size(source: Any) -> tuple[int | None, ...]:
    inputs = getattr(source, "inputs", ()) if isinstance(source, keras.Model) and source.built else ()
    return next((tuple(each.shape[1:]) for each in inputs if len(each.shape) == 4), (None, None, None))


def flattened(source: Any) -> list[Any]:
    """The layers of a list, a pipeline or a model that is nothing but a chain of layers."""
    if isinstance(source, list):
        return [layer for entry in source for layer in flattened(entry)]
    if spec_inside(source) is None and stock_name(source) in SEQUENCES:
        return flattened(list(source.layers))
    if isinstance(source, keras.Function) and not (found := _chain(source))[1]:
        return flattened(found[0])
    return [source]


def split(source: Any) -> tuple[list[Any], list[Any]]:
    """The layers that prepare the images, and the network after them."""
    if not isinstance(source, keras.Model):
        return flattened(source), []
    if not isinstance(source, keras.Sequential | keras.Function):
        raise SpecError(
            f"Only the code of {type(source).__name__} knows the order of its layers. "
            "Pass the augmentation layers as a list, as in ab.from_native([model.augmentation])."
        )
    chain, rest = (list(source.layers), []) if isinstance(source, keras.Sequential) else _chain(source)
    count = next((at for at, layer in enumerate(chain) if not _prepares(layer)), len(chain))
    # Padding that opens a network belongs to it.
    while count and (chain[count:] or rest) and stock_name(chain[count - 1]) == "ZeroPadding2D":
        count -= 1
    network = chain[count:] + rest
    if inside := [layer for each in network for layer in _all_layers(each) if _augments(layer)]:
        raise SpecError(
            f"{inside[0].name} augments inside the network, which begins at {network[0].name}. "
            "A spec runs before a network, so pass the layers that you want as a list."
        )
    return flattened(chain[:count]), network


def _chain(model: Any) -> tuple[list[Any], list[Any]]:
    """The operations that the input passes one after another, and those from the first branch on."""
    pictures = [tensor for tensor in model.inputs if len(tensor.shape) in (3, 4)]
    if len(pictures) != 1:
        raise SpecError(f"The model has {len(pictures)} image inputs. Pass the layers of one as a list.")
    chain, nodes, [tensor] = [], nodes_in_order(model), pictures
    while len(takers := [node for node in nodes if any(each is tensor for each in node.input_tensors)]) == 1:
        if len(takers[0].input_tensors) > 1 or len(takers[0].outputs) > 1:
            break
        nodes.remove(takers[0])
        chain.append(takers[0].operation)
        [tensor] = takers[0].outputs
    return chain, [node.operation for node in nodes]


def _all_layers(layer: Any) -> list[Any]:
    inner = layer.layers if isinstance(layer, keras.Model) else children_of(layer)
    return [layer, *(each for child in inner for each in _all_layers(child))]


def _augments(layer: Any) -> bool:
    name = stock_name(layer)
    stock = (name in CLASSES or package_of(layer) == "keras_cv") and name.startswith("Rand")
    return stock or spec_inside(layer) is not None


def _prepares(layer: Any) -> bool:
    if not isinstance(layer, keras.layers.Layer):
        return False
    if spec_inside(layer) is not None:
        return True
    if (parts := flattened(layer)) != [layer]:
        return all(map(_prepares, parts))
    name = stock_name(layer)
    if name == "LayerNormalization":
        return not (layer.center or layer.scale)
    if name and package_of(layer) == "keras":
        return name in CLASSES or name in _ALSO_PREPARING
    if name:
        return ".preprocessing." in type(layer).__module__
    return not (isinstance(layer, keras.Model) or layer.weights) and all(map(_prepares, children_of(layer)))
