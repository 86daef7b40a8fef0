"""The tables of the docs that are made from the code. Run this file to print them."""

from firstfault.settings import Settings
from firstfault_exporters.readings import READINGS


def shown(key, default):
    if key in ("memory_limit", "max_instances"):
        return f"`{default >> 30}GiB`" if key == "memory_limit" else f"`{default}`"
    if isinstance(default, bool):
        return f"`{str(default).lower()}`"
    if isinstance(default, int):
        unit, size = next((unit, size) for unit, size in (("h", 3600), ("m", 60), ("s", 1)) if default % size == 0)
        return f"`{default // size}{unit}`"
    return "none" if not default else f"`{default}`"


def settings():
    rows = [
        f"| `{key}` | {shown(key, field.default)} | {field.description} |"
        for key, field in Settings.model_fields.items()
    ]
    return "\n".join(["| Key | Default | Sets |", "|---|---|---|", *rows])


def metrics():
    rows = [
        f"| `{each.name}` | {', '.join(f'`{label}`' for label in each.labels)} | {each.help} |" for each in READINGS
    ]
    return "\n".join(["| Metric | Labels | Value |", "|---|---|---|", *rows])


if __name__ == "__main__":
    print(settings(), metrics(), sep="\n\n")
