"""Checks and runs inputs, and after a crash runs the earlier ones again in a new process."""

from dataclasses import dataclass
from pathlib import Path

import diagnostics
import statements
from checker import Checker, CompileError, Step
from console import Console
from interpreter import NEVER, Interpreter, Outcome
from lexer import MalformedError
from scope import Scope
from toolchain import Toolchain


@dataclass(frozen=True)
class Entry:
    """A step that has run. One that did not finish may have changed variables all the same."""

    step: Step
    outcome: Outcome


class Session:
    def __init__(self, toolchain: Toolchain, folder: Path, console: Console) -> None:
        self._toolchain = toolchain
        self._console = console
        self._checker = Checker(toolchain, folder)
        self._inputs: dict[int, str] = {}
        self._first_scope = self._scope = Scope(toolchain.precompiled)
        self._journal: list[Entry] = []
        self._start()

    def enter(self, text: str) -> bool:
        """Runs an input if all of it compiles. Returns whether all of it finished."""
        before = self._scope
        steps = self._check(text)
        if steps is None:
            return False
        finished = self._run_all(steps)
        if finished:
            for name, users in self._scope.left_behind(before):
                self._console.say(
                    f"note: the earlier '{name}' is still used by '" + "', '".join(users) + "'"
                )
        return finished

    def completions(self, text: str) -> list[str]:
        return self._checker.completions(text, self._scope)

    def reset(self) -> None:
        self._interpreter.quit()
        self._restart()

    def quit(self) -> None:
        self._interpreter.quit()

    def close(self) -> None:
        self._interpreter.kill()

    def _start(self) -> None:
        self._interpreter = Interpreter(self._toolchain, self._console)
        self._console.interrupts = 0
        outcome = self._interpreter.connect()
        if outcome.ending != "finished":
            self._interpreter.kill()
            if not self._console.interrupts:
                raise SystemExit(f"clang-repl did not start:\n{outcome.message}")
            self._start()

    def _restart(self) -> None:
        self._interpreter.kill()
        self._scope, self._journal = self._first_scope, []
        self._start()

    def _check(self, text: str) -> list[Step] | None:
        number = len(self._inputs) + 1
        self._inputs[number] = text
        steps: list[Step] = []
        try:
            for statement in statements.split(text, number):
                if not self._console.interrupts:
                    scope = steps[-1].after if steps else self._scope
                    steps.append(self._checker.check(statement, scope))
        except MalformedError as error:
            self._console.say(f"error: {error}\n{diagnostics.excerpt(text, error.offset)}")
            return None
        except CompileError as error:
            if not self._console.interrupts:
                self._console.say(diagnostics.summarize(error.args[0], self._inputs))
                return None
        if self._console.interrupts:
            self._console.say("Interrupted.")
            return None
        return steps

    def _run_all(self, steps: list[Step]) -> bool:
        for count, step in enumerate(steps, start=1):
            self._console.say(diagnostics.summarize(step.warnings, self._inputs))
            outcome = self._run(step)
            self._console.end_line()
            is_last = count == len(steps)
            if outcome.ending == "finished" and (is_last or not self._console.interrupts):
                continue
            self._console.say(outcome.message or "Interrupted.")
            if not is_last:
                self._console.say(f"note: not run, from here on: {steps[count].statement.summary}")
            if outcome.ending == "fatal":
                self._restore()
            return False
        return True

    def _run(self, step: Step, earlier: Outcome | None = None) -> Outcome:
        """With the outcome of an `earlier` run, it is silent and stops where that was stopped."""
        stop_at = earlier.turns if earlier and earlier.ending == "interrupted" else NEVER
        for file in step.files:
            outcome = self._interpreter.run(file, is_replay=earlier is not None, stop_at=stop_at)
            if outcome.ending != "finished":
                break
        else:
            self._scope = step.after
        if outcome.ending != "fatal":
            self._journal.append(Entry(step, outcome))
        return outcome

    def _restore(self) -> None:
        entries = self._journal
        count = f"{len(entries)} statement{'' if len(entries) == 1 else 's'}"
        self._console.say(f"Restarting, and replaying {count}." if entries else "Restarting.")
        self._restart()
        while entries:
            entry, *entries = entries
            if not self._replay(entry):
                entries = self._journal + entries
                self._restart()

    def _replay(self, entry: Entry) -> bool:
        """Returns whether the process is still of use."""
        step, summary = entry.step, entry.step.statement.summary
        while step.before is not self._scope:
            self._console.interrupts = 0
            try:
                step = self._checker.check(step.statement, self._scope)
            except CompileError as error:
                if not self._console.interrupts:
                    reason = diagnostics.first_error(error.args[0])
                    self._console.say(f"Could not replay: {summary}\n  error: {reason}")
                    return True
        self._console.interrupts = 0
        outcome = self._run(step, entry.outcome)
        was_cut_short = outcome.ending == "interrupted" and self._console.interrupts > 0
        if outcome.ending not in ("finished", entry.outcome.ending) or was_cut_short:
            self._console.say(f"Could not replay: {summary}\n  {outcome.message or 'Interrupted.'}")
        return outcome.ending != "fatal"
