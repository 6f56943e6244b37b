"""Work that depends on a cloud alone is done once, and kept for as long as the cloud lives."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

Function = TypeVar("Function", bound=Callable[..., Any])


def derived(function: Function) -> Function:
    """Remember `function(owner, *key)`. The value must not refer to its owner."""
    memory: WeakKeyDictionary[Any, dict[tuple[Any, ...], Any]] = WeakKeyDictionary()

    @wraps(function)
    def remembered(owner: Any, *key: Any) -> Any:
        values = memory.setdefault(owner, {})
        if key not in values:  # Two threads may both work it out; they agree.
            values[key] = function(owner, *key)
        return values[key]

    return cast(Function, remembered)
