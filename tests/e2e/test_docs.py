"""Runs every fenced block of README.md and docs/ as it is written.

A block is run by its language, among the example files, unless a test below claims it or NOT_RUN
says why none can. So a new block is tested without being listed. The commands of a `console` block
must also print what it shows.
"""

import json
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest
import yaml

from clusters import SlurmCluster
from documentation import (BLOCKS, FENCED, PAGES, REPOSITORY, TUTORIAL, bash, follow_tutorial,
                           headings, links, run_console)
from drmaa_client import Clients
from harness import wait_until
from real_clients import client_environment
from test_engine_ssh import Hosts
from test_python import PYTHON, Python
from test_remote import network_for

# By words that the block holds.
NOT_RUN = {
    "scripts/quickstart": "builds; test_commands.py runs its example, and conftest.py installs",
    "scripts/build": "builds in the checkout, for tools that take many minutes",
    "bench/run": "takes many minutes, on a quiet machine",
    "sudo apt install": "would change the machine; test_packages.py installs both elsewhere",
    "rattler-build": "takes many minutes; test_packages.py builds the recipe",
    "drover service": "needs a user's systemd; tests/guest/logins.py runs it",
    "drmaa_conformance": "test_drmaa_library.py runs it from the build tree",
}

LARGE_MACHINE = '[local]\ncpus = 8\nmemory = "64G"\n'
PROGRAM = '#!/bin/sh\necho "$0" "$@" >>"$HOME/ran"\n'
PROGRAMS = ["align", "call", "simulate", "prepare", "model", "job.sh"]
FILES = {
    "files.txt": "one.txt\nwith space.txt\n", "one.txt": "1\n", "with space.txt": "2\n", "x": "x\n",
    "samples.csv": "sample,fastq,memory\nliver,reads/liver.fq,2G\n007,reads/007.fq,1G\n",
    "sample.fq": "@read\nACGT\n+\nIIII\n",
    "Makefile": "all test:\n\t@echo made $@\n",
    "Snakefile": 'rule count:\n    output: "counted"\n    shell: "echo 3 >{output}"\n',
}

claimed = {block for block in BLOCKS if any(words in block.text for words in NOT_RUN)}


def claim(page, words):
    (block,) = (block for block in BLOCKS if block.page == page and words in block.text)
    claimed.add(block)
    return block.text


def with_example_files(drover):
    for name in PROGRAMS:
        drover.write(name, PROGRAM, 0o755)
    for name, content in FILES.items():
        drover.write(name, content)
    drover.configure(LARGE_MACHINE)
    return drover


@pytest.fixture
def reader(drover):
    """A Drover whose directory has the files that the docs name."""
    return with_example_files(drover)


@pytest.fixture
def release_reader(release_drover):
    """Python cannot load a library that has sanitizers."""
    return with_example_files(release_drover)


def run_shell(drover, text):
    if text.startswith("#!"):
        drover.write("example.sh", text)
        drover.submit("--script", "example.sh", "argument")
    else:
        bash(drover, text)
    drover("wait", "--all")


def run_settings(drover, text):
    drover.configure(text)
    drover("run", "--", "true")  # refused while config.toml has a mistake


def run_jobs_file(drover, text):
    assert len(drover("submit", "--jobs", "-", input=text).stdout.split()) == text.count("\n")
    drover("release", "--all")
    drover("wait", "--all")


RUNNERS = {"sh": run_shell, "console": run_console, "toml": run_settings, "json": run_jobs_file}


def programs_run(drover):
    return drover.read("../home/ran").splitlines()


claimed.update(TUTORIAL)


def test_the_tutorial_goes_as_shown_in_an_empty_directory(drover):
    follow_tutorial(drover)


README_ENGINE = claim("README.md", "engine add")
CLUSTERS_ENGINE = claim("docs/guide/clusters.md", "engine add")


@pytest.mark.parametrize("text", [README_ENGINE, CLUSTERS_ENGINE], ids=["README", "clusters"])
def test_jobs_go_to_a_cluster(reader, text):
    reader.configure("")
    with SlurmCluster(reader, marked=False) as cluster:
        run_shell(reader, text)
        assert programs_run(reader) and cluster.jobs("all")


SEVERAL_NODES = claim("docs/guide/clusters.md", "--nodes 4")


def test_a_job_spans_nodes(reader):
    reader.configure("")
    with SlurmCluster(reader, nodes=4):
        reader("engine", "add", "slurm")
        run_shell(reader, SEVERAL_NODES)
    assert programs_run(reader) == ["./model"] * 8


OVER_SSH = claim("docs/guide/other-machines.md", "engine add ssh")


def test_ssh_makes_a_cluster(release_reader):
    with network_for(release_reader) as network:
        options = " ".join(map(str, Hosts(release_reader, network).options))
        text = OVER_SSH.replace("node1 node2", f"node1 node2 {options}")
        assert bash(release_reader, text).endswith("\nnode2\n")


LENDING = claim("docs/guide/other-machines.md", "worker start")


def test_a_machine_is_lent(reader):
    with network_for(reader) as network:
        hosts = {"login": network.login, "node7": network.nodes[0]}
        outputs = [bash(reader, command, host=hosts[prompt])
                   for prompt, command in (line.split("$ ", 1) for line in LENDING.splitlines())]
    assert f"{hosts['node7'].name}\n" in outputs


DRMAA_PYTHON = claim("docs/guide/workflow-tools.md", "import drmaa")
SNAKEMAKE = claim("docs/guide/workflow-tools.md", "snakemake")
GALAXY = claim("docs/guide/workflow-tools.md", "galaxy.jobs")


def test_python_submits_through_drmaa(release_reader):
    reader = release_reader
    assert bash(reader, DRMAA_PYTHON) == "1 3\n"


def test_snakemake_submits_through_drmaa(release_reader):
    reader = release_reader
    # With CI set, Snakemake polls every second instead of every ten.
    bash(reader, SNAKEMAKE, env=client_environment(reader, {"CI": "true"}))
    assert reader.read("counted") == "3\n" and reader.show(1)["state"] == "succeeded"


def test_galaxys_settings_name_the_library_and_a_valid_request(release_reader):
    reader = release_reader
    settings = yaml.safe_load(GALAXY)
    library = settings["runners"]["drover"]["drmaa_library_path"]
    assert (reader.prefix / library.removeprefix("/opt/drover/")).exists()
    request = settings["execution"]["environments"]["drover"]["native_specification"]
    with Clients(reader) as clients:
        client = clients.open()
        assert client.ending(client.submit(nativeSpecification=request)) == 0


PYTHON_BLOCKS = {claim("docs/guide/python.md", words): printed for words, printed in [
    ("load_digits", ", 0.001)\n"), ("joblib_backend", "{'C': 1}\n"), ("each_row", "2\n")]}
PYTHON_BLOCKS[claim("README.md", "pool.map")] = "285\n"


@pytest.mark.parametrize("text", PYTHON_BLOCKS, ids=["sweep", "joblib", "jobs", "README"])
def test_python_examples_run(release_reader, text):
    Python(release_reader)
    assert release_reader.execute([PYTHON, "-c", text]).stdout.endswith(PYTHON_BLOCKS[text])


REPORT = claim("docs/guide/watching.md", "$ drover report")
EVENT = claim("docs/guide/watching.md", '"sequence"')
NOTIFY = claim("docs/guide/watching.md", "notify_on")


def test_a_report_has_the_lines_shown(reader):
    command, *shown = REPORT.splitlines()
    reader("submit", "--hold", "--jobs", "-", input='{"command": ["true"]}\n' * 41)
    reader("wait", reader.submit("--name", "align", "--array", "1-2", "--cpus", "4", "--mem", "8G",
                                 "--time", "2h", "--", "./align"))
    printed = bash(reader, command.removeprefix("$ ")).splitlines()
    assert [line.split()[0].strip("0123456789") for line in printed] == [
        line.split()[0].strip("0123456789") for line in shown]


def test_an_event_has_the_keys_shown(reader):
    reader("run", "--", "true")
    assert list(json.loads(reader("events").stdout.splitlines()[-1])) == list(json.loads(EVENT))


def test_a_failure_is_mailed(reader):
    reader.write(reader.directory("bin") / "mail", '#!/bin/sh\necho "$*: $(cat)" >~/mail\n', 0o755)
    reader.env["PATH"] = f"{reader.work}/bin:{reader.env['PATH']}"
    reader.configure(NOTIFY)
    reader.shell("exit 3")
    words, _, body = reader.await_line("../home/mail").partition(f" -- {reader.user.pw_name}: ")
    assert words.startswith("-s ") and "code 3" in body


WEB = claim("docs/guide/dashboard.md", "$ drover web\n")
WEB_WITH_TOKEN_FILE = claim("docs/guide/dashboard.md", "--token-file")
API = claim("docs/reference/http-api.md", "api jobs")
PROMETHEUS = claim("docs/reference/http-api.md", "scrape_configs")


@contextmanager
def web_started_by(drover, command):
    """Yields the address that it prints."""
    with drover.spawn(["bash", "-c", f"exec {command}"]) as web:
        try:
            yield web.stdout.readline().strip()
        finally:
            web.send_signal(signal.SIGINT)


def test_the_dashboard_is_at_an_address_like_the_one_shown(reader):
    command, shown = WEB.splitlines()
    with web_started_by(reader, command.removeprefix("$ ")) as address:
        assert re.split(r":\d+|=.*", address) == re.split(r":\d+|=.*", shown)
        page = reader.execute(["curl", "--fail", "--location", "--cookie", "", address]).stdout
        assert "<script" in page


def test_the_api_and_prometheus_take_the_token_file(reader):
    with network_for(reader):  # on a host of its own, where the port is free
        reader.configure(LARGE_MACHINE)
        with web_started_by(reader, WEB_WITH_TOKEN_FILE):
            assert '{"error":' not in bash(reader, API)
            wait_until((reader.work / "x.gz").exists, "the job")
    reader.write("prometheus.yml", PROMETHEUS.replace("/home/me", reader.env["HOME"]))
    reader.execute(["promtool", "check", "config", "prometheus.yml"])


@pytest.mark.parametrize("block", [block for block in BLOCKS
                                   if block.language and block not in claimed], ids=str)
def test_a_block_runs(reader, block):
    assert block.language in RUNNERS, "give it a test of its own, or a reason in NOT_RUN"
    RUNNERS[block.language](reader, block.text)


def test_no_reason_outlives_its_block():
    assert [words for words in NOT_RUN if not any(words in block.text for block in BLOCKS)] == []


def test_a_block_with_no_language_holds_no_command():
    assert [str(block) for block in BLOCKS if not block.language
            and re.search(r"^(\$|drover) ", block.text, re.MULTILINE)] == []


@pytest.mark.parametrize("language, text", [
    ("sh", "drover submit --no-such-option -- true\ntrue\n"), ("sh", "drover submit -- ./absent\n"),
    ("console", "$ drover run -- echo hello\ngoodbye\n"), ("console", "$ drover wait 7\n"),
    ("toml", "[local]\ncpu = 2\n"), ("json", '{"command": ["false"], "hold": true}\n')])
def test_a_wrong_block_fails(reader, language, text):
    with pytest.raises(AssertionError):
        RUNNERS[language](reader, text)


def test_commands_in_sentences_exist_with_their_options(drover):
    prose = " ".join(FENCED.sub("", page.read_text()) for page in PAGES)
    mentions = re.findall(r"`drover\s((?:server\s|engine\s|worker\s)?[a-z]+)([^`]*)`", prose)
    helps = {command: drover(*command.split(), "--help").stdout for command in dict(mentions)}
    assert "submit" in helps
    assert [(command, option) for command, rest in mentions
            for option in re.findall(r"--[a-z-]+", re.split(r" -- |&&|\|", rest)[0])
            if option not in re.findall(r"--[a-z-]+", helps[command])] == []


def test_every_link_leads_somewhere():
    assert [(page.name, target.name, heading) for page in PAGES for target, heading in links(page)
            if not target.exists() or (heading and heading not in headings(target))] == []


def test_the_readme_leads_to_every_page():
    readme, *pages = PAGES
    assert set(pages) - {target for target, _ in links(readme)} == set()


REFERENCE = REPOSITORY / "docs/reference"


def generate_docs(prefix, *options):
    return subprocess.run([REPOSITORY / "scripts/generate-docs", prefix / "bin/drover", *options],
                          capture_output=True, text=True)


def test_the_generated_pages_are_up_to_date(prefix):
    result = generate_docs(prefix, "--check")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("page, row", [("commands.md", "| `--mem "), ("json.md", "| `reruns` ")])
def test_a_generated_page_that_lacks_a_row_is_noticed_and_mended(prefix, tmp_path, page, row):
    folder = shutil.copytree(REFERENCE, tmp_path / "reference")
    lines = (folder / page).read_text().splitlines(keepends=True)
    (folder / page).write_text("".join(line for line in lines if not line.startswith(row)))
    result = generate_docs(prefix, "--check", "--folder", folder)
    assert result.returncode == 1 and page in result.stderr
    assert row not in (folder / page).read_text()
    assert generate_docs(prefix, "--folder", folder).returncode == 0
    assert row in (folder / page).read_text()


def test_every_json_key_has_a_meaning():
    assert re.findall(r"^\| (`\S+`) .*\| +\|$", (REFERENCE / "json.md").read_text(), re.M) == []


def test_the_config_page_has_exactly_the_keys_that_the_program_knows(drover):
    def keys_under(section):
        """Drover lists them when it refuses a key that resembles none."""
        drover.configure((f"[{section}]\n" if section else "") + "zzzzzzzzzzzz = 1\n")
        refusal = drover.refused("submit", "--", "true")
        return set(re.search(r"the keys here are (\w+(?:, \w+)*)", refusal)[1].split(", "))

    tables = re.findall(r"^\| Key (?:under `\[(\S+)\]` )?\|.*\n((?:\|.*\n)+)",
                        (REFERENCE / "config.md").read_text(), re.M)
    documented = {section: set(re.findall(r"^\| `(\w+)`", rows, re.M)) for section, rows in tables}
    documented[""] |= {section.partition(".")[0] for section in documented if section}
    assert {section: keys_under(section) for section in documented} == documented
