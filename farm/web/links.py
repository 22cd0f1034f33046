"""Where a name leads: to a page of the dashboard, or to a place in a report."""

from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from farm.model.ids import show_id


@dataclass(frozen=True)
class PageLinks:
    """Relative, so that a reverse proxy may serve the dashboard under any path."""

    path: str

    def to(self, path: str, **query: object) -> str:
        root = "../" * (self.path.count("/") - 1) or "./"
        given = urlencode({name: value for name, value in query.items() if value is not None}, doseq=True)
        return root + path + (f"?{given}" if given else "")

    def run(self, run: str, **query: object) -> str:
        return self.to(f"runs/{quote(run, safe=',')}", **query)

    def labelled(self, name: str, value: str) -> str:
        return self.to("runs", label=f"{name}={value}")

    def place(self, name: str) -> str:
        return f"#{name}"

    def attempt_of(self, task: str, attempt: str) -> str:
        return self.to(f"attempts/{attempt}")

    def task(self, task: str) -> str:
        return self.to(f"tasks/{task}")

    def attempt(self, attempt_id: int) -> str:
        return self.to(f"attempts/{show_id('attempt', attempt_id)}")

    def log(self, attempt: str) -> str:
        return self.to(f"api/attempts/{attempt}/log")

    def collected(self, attempt: str, name: str) -> str:
        return self.to(f"api/attempts/{attempt}/files/{quote(name)}")


@dataclass(frozen=True)
class ReportLinks:
    """What the report does not hold is no link."""

    tasks: Collection[str]

    def run(self, run: str, **query: object) -> None:
        return None

    def labelled(self, name: str, value: str) -> None:
        return None

    def place(self, name: str) -> str:
        return f"#{name}"

    def attempt_of(self, task: str, attempt: str) -> str | None:
        return self.task(task)

    def task(self, task: str) -> str | None:
        return f"#{task}" if task in self.tasks else None

    def log(self, attempt: str) -> None:
        return None

    def collected(self, attempt: str, name: str) -> None:
        return None
