"""Work that depends on a cloud alone is done once, and kept for as long as the cloud lives."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Generic, TypeVar, cast
from weakref import WeakKeyDictionary

Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")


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


class Once(Generic[Value]):
    """`functools.cached_property`, less the lock that Python 3.11 shares among all instances: it
    makes threads take turns, and hangs a child that is forked while it is held."""

    def __init__(self, function: Callable[[Any], Value]) -> None:
        self.function, self.__doc__ = function, function.__doc__

    def __get__(self, owner: Any, _: Any = None) -> Value:
        if owner is None:
            return cast(Value, self)
        return vars(owner).setdefault(self.function.__name__, self.function(owner))
