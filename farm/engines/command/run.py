"""The numbers of one run of a program, read or computed."""

from contextlib import suppress

from farm.engines.command.expression import Expression
from farm.engines.command.figures import read_figure
from farm.engines.command.settings import CommandSettings, Figure
from farm.engines.command.sources import texts
from farm.plugin import Param, StepResult, TaskSpec

# Of a larger file, the worker brings back only the two ends.
FILE_LIMIT = 4 << 20


class NoNumberError(Exception):
    """Its text is the reason, where there is more to say than that nothing matched."""


def as_number(value: Param | None) -> float | None:
    if value is not None and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            return float(value)
    return None


class Run:
    def __init__(self, settings: CommandSettings, task: TaskSpec, result: StepResult) -> None:
        self._settings, self._named = settings, settings.named
        self._params, self._result = task.params, result
        self._known: dict[Figure, list[float]] = {}

    def numbers(self, figure: Figure) -> list[float]:
        """One for each of the program's own repeats. Raises NoNumberError if there is none."""
        if figure not in self._known:
            self._known[figure] = self._computed(figure.expr) if figure.expr else self._read(figure)
        return self._known[figure]

    def _read(self, figure: Figure) -> list[float]:
        if figure.file and figure.file not in self._result.collected:
            raise NoNumberError(f"the program wrote no {figure.file}")
        if figure.file and len(self._result.collected[figure.file]) >= FILE_LIMIT:
            raise NoNumberError(
                f"farm reads only files under {FILE_LIMIT >> 20} MiB, and {figure.file} is not"
            )
        for text in texts(figure, self._result):
            if numbers := read_figure(figure, text):
                return numbers
        raise NoNumberError

    def _computed(self, text: str) -> list[float]:
        expression = Expression(text)
        inputs = {name: self._input(name) for name in expression.names}
        counts = {
            name: len(numbers)
            for name, numbers in inputs.items()
            if len(numbers) > 1 or not self._settings.holds_for_every_repeat(name)
        }
        if len(set(counts.values())) > 1:
            found = " and ".join(f"{count} of {name}" for name, count in counts.items())
            fix = ". A value that holds for every repeat needs 'once: true'" * (1 in counts.values())
            raise NoNumberError(f"farm found {found}, and cannot pair them{fix}")
        try:
            return [
                expression.evaluate({name: numbers[at % len(numbers)] for name, numbers in inputs.items()})
                for at in range(max(counts.values(), default=1))
            ]
        except ZeroDivisionError as error:
            raise NoNumberError(f"it divides by {error}, which is zero") from None

    def _input(self, name: str) -> list[float]:
        if name not in self._named:
            if (number := as_number(self._params.get(name))) is None:
                raise NoNumberError(f"the parameter {name} is no number")
            return [number]
        try:
            return self.numbers(self._named[name])
        except NoNumberError as error:
            raise NoNumberError(str(error) or f"farm found no {name}") from None
