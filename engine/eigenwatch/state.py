"""Checkpointing: objects hand over their state as plain data, and take it back."""

from copy import deepcopy
from typing import Any, ClassVar

# Nested lists and string-keyed dicts of None, bool, int, float, str, date and numpy arrays.
State = dict[str, Any]


class Stateful:
    """An object whose changing attributes are those named in `STATE`.

    Each holds plain data or another `Stateful`. A tuple may come back as a list.
    """

    STATE: ClassVar[tuple[str, ...]] = ()

    def state(self) -> State:
        values = {name: getattr(self, name) for name in self.STATE}
        return {
            name: value.state() if isinstance(value, Stateful) else deepcopy(value)
            for name, value in values.items()
        }

    def restore(self, state: State) -> None:
        for name in self.STATE:
            if isinstance(part := getattr(self, name), Stateful):
                part.restore(state[name])
            else:
                setattr(self, name, deepcopy(state[name]))
