"""What `--layer` takes: blocks, fractions of depth, spans such as 10..19, and `all`."""

from collections.abc import Sequence

from graft.edits import blocks_name, parse_blocks, resolve_layer

ALL = "all"


def parse_layer(value: object) -> int | float | str:
    """Raises ValueError if `value` is none of the forms."""
    text = "".join(str(value).lower().split())
    if text == ALL:
        return ALL
    if ".." in text:
        blocks = parse_blocks(text)
        return blocks_name(blocks) if len(blocks) > 1 else blocks[0]
    return float(text) if "." in text else int(text)


def resolve_layers(layers: Sequence[int | float | str] | None, depth: int) -> list[int | str]:
    """Returns where each arm acts in a model of `depth` blocks. With no `layers`, that is the default block."""
    resolved: list[int | str] = []
    for layer in layers or [resolve_layer(None, depth)]:
        if layer == ALL:
            resolved += range(depth)
        elif isinstance(layer, str):
            resolve_layer(parse_blocks(layer)[-1], depth)  # refuses a span that ends beyond the model
            resolved.append(layer)
        else:
            resolved.append(resolve_layer(layer, depth))
    return list(dict.fromkeys(resolved))


def span_order(layer: int | str) -> tuple[int, int]:
    """Sorts by the first block, and then by the last."""
    blocks = parse_blocks(str(layer))
    return blocks[0], blocks[-1]
