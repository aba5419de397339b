"""The installed completion scripts in their shells, and the man page."""

import re

import pytest

from tmux_terminal import terminal_running

# Each starts without anybody's settings, and finds the installed file as it would a user's.
SHELLS = {
    "bash": (["bash", "--norc", "-i"], ". {share}/bash-completion/completions/drover"),
    "zsh": (["zsh", "-f", "-i"],
            "fpath=({share}/zsh/site-functions $fpath); autoload compinit; compinit -u -D"),
    "fish": (["fish", "--no-config", "-i"],
             "set fish_complete_path {share}/fish/vendor_completions.d; "
             "set fish_autosuggestion_enabled 0"),
}

COMPLETIONS = {
    "drover subm": "drover submit",
    "drover server sto": "drover server stop",
    "drover list --ta": "drover list --tasks",
    "drover list --state running,fai": "drover list --state running,failed",
    "drover list --state=susp": "drover list --state=suspended",
    "drover env slu": "drover env slurm",
    "drover why ": "drover why 1",
    "drover submit --script pipe": "drover submit --script pipeline.sh",
    "drover submit --input=pipe": "drover submit --input=pipeline.sh",
    "drover run --cwd sam": "drover run --cwd samples/",
    "drover run --mem 1G -- sha512s": "drover run --mem 1G -- sha512sum",
    "drover run -- cat pipe": "drover run -- cat pipeline.sh",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(drover, shell):
    drover.submit("--hold", "--name", "a:b $(touch injected)", "--", "true")
    drover.write("pipeline.sh", "")
    drover.write("sample.txt", "")
    drover.directory("samples")
    # Otherwise fish reads every man page, in the background.
    drover.execute(["mkdir", "-p", f"{drover.env['HOME']}/.local/share/fish/generated_completions"])
    command, setup = SHELLS[shell]
    with terminal_running(drover, *command, columns=200) as terminal:
        terminal.run(setup.format(share=drover.prefix / "share") + "; echo > ready")
        drover.await_line("ready")
        for number, (typed, completed) in enumerate(COMPLETIONS.items()):
            terminal.type(typed + "\t")
            terminal.until(completed)
            terminal.press("C-u")
            terminal.run(f"clear; echo > {number}")
            drover.await_line(str(number))
    assert not (drover.work / "injected").exists()


def test_completion_starts_no_server(drover):
    assert drover("completion", "--words", "--", "cancel", "").stdout == "words\n"
    assert not drover.processes()
    assert "one of: bash, zsh, fish" in drover.refused("completion", "csh")


def test_the_man_page_has_every_command_and_option(release_drover):
    drover = release_drover
    source = drover.prefix / "share/man/man1/drover.1"
    assert drover.execute(["groff", "-man", "-ww", "-z", source]).stderr == ""
    page = drover.execute(["man", "drover"], env={"MANWIDTH": "1000"}).stdout
    sections = dict(re.findall(r"^   drover ([a-z ]+)\n(.*?)(?=^ {0,3}\S)", page, re.M | re.S))
    overview = drover("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    assert list(sections) == re.findall(r"^  (\S+(?: \S+)?)  ", overview, re.M)
    for command, section in sections.items():
        usage, examples = re.split(r"\nExamples?:\n", drover(*command.split(), "--help").stdout)
        options = set(re.findall(r"--[a-z-]+", usage)) - {"--help"}
        assert options <= set(re.findall(r"--[a-z-]+", section)), command
        assert all(" ".join(example.split()) in " ".join(section.split())
                   for example in examples.splitlines()), command
