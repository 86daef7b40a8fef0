"""The attributes that sort requests into groups, such as a tenant or a region, and the feature flags that they met."""

import re

import numpy as np
import pyarrow as pa

from firstfault.base.cache import memo
from firstfault.base.columns import Array, Coded, same, zipped
from firstfault.conventions.masking.hiding import WILDCARD
from firstfault.conventions.masking.text import Text, mask
from firstfault.otlp import values
from firstfault.otlp.arrow import Attributes, children

Traits = tuple[tuple[str, str], ...]
FLAG = "the flag "
"""What the key of a flag's trait begins with."""

_GROUPS = (
    "tenant|org|organi[sz]ation|workspace|brand|store|market|plan|tier|segment|cohort|region|zone|country|locale"
    "|currency|platform|channel|version|variant|experiment|shard|partition|cell"
)
SORTS = re.compile(rf"(?:[a-z0-9]+[._-])*(?:{_GROUPS})(?:[._-](?:id|name|code|slug|type))?")
"""Only keys that are known to name a group are read. Any other could hold a person's identity or a secret."""
_NOT_USERS = re.compile(r"header|cookie|token|secret|session|^(?:network|net|http|tls|telemetry|otel)\.")
_FLAG_KEY = (b"feature_flag.key",)
_FLAG_VARIANT = (b"feature_flag.result.variant", b"feature_flag.variant")
FLAG_KEYS = _FLAG_KEY + _FLAG_VARIANT
_MOST_KEYS, _MOST_VALUES, _LONGEST = 6, 300, 80
"""The keys and the flags that are read in one lot of spans, and the values past which a key sorts nothing."""


@memo(share=0.01)
def sorts(key: bytes) -> bool:
    name = values.text(key[:_LONGEST]).lower()
    return bool(SORTS.fullmatch(name)) and not _NOT_USERS.search(name)


@memo(share=0.02)
def _trait(parts: tuple[str, str, bytes]) -> Traits:
    prefix, key, encoded = parts
    key, value = mask(key, Text.NAME), mask(values.scalar(encoded), Text.LABEL)[:_LONGEST]
    return ((prefix + key, value),) if value and WILDCARD not in key + value else ()


def _column(prefix: str, key: str, found: Coded[bytes]) -> list[Coded[Traits]]:
    return [found.map(lambda value: _trait((prefix, key, value)))] if 1 < len(found.values) <= _MOST_VALUES else []


def _flags(spans: pa.StructArray) -> list[Coded[Traits]]:
    events, owner = children(spans, "events")
    if not len(owner):
        return []
    attributes, columns = Attributes(events, FLAG_KEYS), []
    flag, variant = attributes.first(_FLAG_KEY), attributes.first(_FLAG_VARIANT)
    for name in sorted(filter(None, flag.used()))[: 2 * _MOST_KEYS]:
        rows = np.flatnonzero(flag.test(name.__eq__))
        columns += _column(
            FLAG, values.scalar(name), variant.take(rows).compacted().spread(owner[rows], len(spans), b"")
        )
    return columns


def traits(spans: pa.StructArray, attributes: Attributes, served: Array) -> Coded[Traits]:
    """`served` are the spans that answer a request or handle a message."""
    columns = _flags(spans)
    for key in [each for each in attributes.keys if sorts(each)][:_MOST_KEYS]:
        columns += _column("", values.text(key), attributes.first([key], served))
    return zipped(*columns).map(lambda found: sum(found, ())) if columns else same((), len(spans))
