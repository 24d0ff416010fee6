"""Times every op and preset against its fastest peer, and lists the worst rows first.

The usual case is a batch of 224 px uint8 RGB through `build`. With no option for an axis, each axis varies
in turn while the others stay usual. Options for axes give every combination of their values.
"""

import argparse
import os
import statistics
import sys
import warnings
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import costs
from cases import Case, Data, Rival, ours, specs
from timing import contenders, rates

import augbridge as ab
from augbridge.comparing.specimens import PHOTOS

AXES: dict[str, list[Any]] = {
    "through": ["batch", "image", "flow", "map_dataset", "layer"],
    "size": [(224, 224), (32, 32), (1024, 1024), (197, 301)],
    "dtype": ["uint8", "float32"],
    "channels": [3, 1],
    "targets": [False, True],
}
PEERS = {
    "albumentations": "peers",
    "pillow": "peers",
    "keras": "tensor_peers",
    "keras_cv": "tensor_peers",
    "tf_image": "tensor_peers",
}


class Row(NamedTuple):
    case: Case
    ours: float
    theirs: float
    peer: str

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    def cells(self) -> list[str]:
        rates = f"{self.ours:,.0f}", f"{self.theirs:,.0f}"
        return [str(self.case), *rates, self.peer, f"{self.ratio:.2f}x", f"{self.case.target:g}x"]


def cases(options: argparse.Namespace) -> Iterator[Case]:
    chosen = {
        axis: values for axis in AXES if (values := getattr(options, axis) or (options.all and AXES[axis]))
    }
    if chosen or options.quick:
        settings = [dict(zip(chosen, values, strict=True)) for values in product(*chosen.values())]
    else:
        settings = [{}, *({axis: value} for axis, values in AXES.items() for value in values[1:])]
    for setting in settings:
        usual = Case("", backend=options.backend, **setting)
        for work, spec in specs(*usual.size, usual.channels).items():
            group = "presets" if work in ab.presets.ALL else "ops"
            takes_targets = usual.through != "flow" and work not in ("AugMix", "MixUp")
            is_possible = (takes_targets or not usual.targets) and not (
                spec.mixes and usual.through == "image"
            )
            if is_possible and (not options.only or {work, group} & {*options.only}):
                yield usual._replace(work=work)


def peers_of(case: Case, data: Data, names: Iterable[str]) -> dict[str, Rival]:
    """Every set-up that runs. XLA cannot compile most stock warps, and not all layers take all data."""
    rivals = {}
    for name in names:
        if case.on_tensors and PEERS[name] != "tensor_peers":
            continue
        setups: dict[str, Rival] = {}
        try:
            setups = getattr(import_module(PEERS[name]), name)(case, data)
        except (ValueError, TypeError, NotImplementedError) as error:
            _note(f"{name} cannot do {case}: {error}")
        for setup, rival in setups.items():
            try:
                rival()
                rivals[f"{name}, {setup}"] = rival
            except Exception as error:
                if setup != "XLA":
                    _note(f"{name} cannot do {case}: {error}")
    return rivals


def measure(case: Case, options: argparse.Namespace) -> Row | None:
    data = case.data(options.folder)
    theirs = contenders(peers_of(case, data, options.peers))
    if not theirs:
        _note(f"No peer does {case}.")
        return None
    try:
        speeds = rates({"ours": ours(case, data), **theirs}, options.seconds)
    except ab.AugbridgeError as error:
        _note(f"augbridge cannot do {case}: {error}")
        return None
    best = max(theirs, key=speeds.__getitem__)
    row = Row(case, speeds["ours"], speeds[best], best)
    _note(" | ".join(row.cells()))
    return row


def ratios(options: argparse.Namespace) -> costs.Lines:
    rows = [row for case in cases(options) if (row := measure(case, options))]
    yield ["Row", "Images/s", "Peer's images/s", "Fastest peer", "Ratio", "Target"]
    yield from (row.cells() for row in sorted(rows, key=lambda row: row.ratio / row.case.target))
    if of_ops := [row.ratio for row in rows if row.case.work not in ab.presets.ALL]:
        yield [
            f"Geometric mean of {len(of_ops)} ops' rows",
            "",
            "",
            "",
            f"{statistics.geometric_mean(of_ops):.2f}x",
            "2x",
        ]


def _note(text: str) -> None:
    print(" ".join(text.split())[:200], file=sys.stderr, flush=True)


def _size(text: str) -> tuple[int, int]:
    height, _, width = text.partition("x")
    return int(height), int(width or height)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add, tables = parser.add_argument, ["ratios", *costs.TABLES]
    add("folder", type=Path, nargs="?", default=PHOTOS, help="JPEG or PNG photos, at any depth")
    add("--quick", action="store_true", help="the usual case alone, briefly, against the peers on arrays")
    add("--all", action="store_true", help="every combination of the axes, which takes hours")
    add(
        "--only",
        nargs="+",
        choices=["presets", "ops", *specs(224, 224, 3)],
        metavar="NAME",
        help='ops or presets by name, or "ops" or "presets"',
    )
    add("--through", nargs="+", choices=AXES["through"])
    add("--size", nargs="+", type=_size, help="such as 224 or 197x301")
    add("--dtype", nargs="+", choices=AXES["dtype"])
    add("--channels", nargs="+", type=int)
    add("--targets", nargs="+", type=int, choices=(0, 1), help="1 adds a mask and boxes")
    add("--backend", choices=("cpu", "graph"), default="cpu", help="graph meets only the peers on tensors")
    add("--peers", nargs="+", choices=PEERS)
    add("--tables", nargs="+", choices=tables, default=["ratios"])
    add("--seconds", type=float, help="for each rival in each row")
    options = parser.parse_args()
    on_arrays = options.quick and options.backend == "cpu" and "layer" not in (options.through or ())
    options.peers = options.peers or [name for name in PEERS if PEERS[name] == "peers" or not on_arrays]
    options.seconds = options.seconds or (0.05 if options.quick else 0.4)
    return options


def main() -> None:
    options = parse()
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # The peers warn of their own defaults and slow paths.
    warnings.simplefilter("ignore")
    for name in options.tables:
        table = ratios(options) if name == "ratios" else costs.TABLES[name](options.folder, options.seconds)
        heading, *lines = table
        print(
            *(f"| {' | '.join(line)} |" for line in (heading, ["---"] * len(heading), *lines)), "", sep="\n"
        )


if __name__ == "__main__":
    main()
