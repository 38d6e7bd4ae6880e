"""Shows the steps of `crudsync demo` as if they had been typed."""

from rich.text import Text

from crudsync.api.demo import Demo, Example
from crudsync.output.screen import Screen
from crudsync.output.shell import shell_quote
from crudsync.output.summary import Summary
from crudsync.output.verdict import show_verdict


def show_demo(screen: Screen, demo: Demo) -> None:
    """Prints each step's command and result, then the commands to try next."""
    screen.paragraph(f"Built a small shop database, and sheets for it, in {demo.directory}.")
    steps = (demo.preview, demo.applied, demo.undone, demo.refused, demo.listed)
    for number, step in enumerate(steps, 1):
        _show_title(screen, f"{number}. {step.purpose}")
        screen.line(("$ ", "dim"), (_command_line(step), "bold"))
        # Applying and undoing would only list the preview's changes again.
        if step not in (demo.applied, demo.undone) or not step.result.ok:
            screen.line()
            Summary(screen, step.result).show()
        show_verdict(screen, step.result)
    _show_title(screen, "Try next")
    for example in demo.suggestions:
        screen.line((f"# {example.purpose}", "dim"))
        screen.line((_command_line(example), "cyan"))


def _show_title(screen: Screen, title: str) -> None:
    screen.line()
    screen.flush()
    screen.console.rule(Text(title, "bold"), align="left", style="dim")
    screen.line()


def _command_line(example: Example) -> str:
    return " ".join(["crudsync", *map(shell_quote, example.arguments)])
