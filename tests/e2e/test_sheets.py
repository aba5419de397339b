"""--each-row, --grid, --dry-run, and the tables that come back out."""

import csv
import io
import json

import pytest

ROWS = [["007", "a b.fq"], ["é;2", 'say "hi", $(touch injected)']]
SAVED = {
    "clean": 'sample,fastq\n007,a b.fq\né;2,"say ""hi"", $(touch injected)"\n',
    "excel": '\ufeffSample,FASTQ,,\r\n007,a b.fq,,\r\n,,,\r\né;2,"say ""hi"", $(touch injected)",,',
    "semicolons": 'sample;fastq\r\n007;a b.fq\r\n"é;2";"say ""hi"", $(touch injected)"\r\n',
    "tabs": 'sample\tfastq\n\n007\ta b.fq\né;2\t"say ""hi"", $(touch injected)"\n\n',
    "title": 'Run 7, lane 2;\n;\nsample;fastq\n007;a b.fq\n"é;2";"say ""hi"", $(touch injected)"\n',
    "hint": 'sep=;\nsample;fastq\n007;a b.fq\n"é;2";"say ""hi"", $(touch injected)"\n',
    "r": '"","sample","fastq"\n"1","007","a b.fq"\n"2","é;2","say ""hi"", $(touch injected)"\n',
    "typed": 'sample , fastq\r 007, a b.fq \ré;2, "say ""hi"", $(touch injected)"\r',
}


def planned(drover, *words):
    return drover.json("submit", "--dry-run", *words)


def test_a_sheet_gives_the_same_tasks_however_it_was_saved(drover):
    for name, text in SAVED.items():
        drover.write(name, text)
        tasks = planned(drover, "--each-row", name, "--", "echo", "{sample}", "{fastq}")
        assert [task["command"][1:] for task in tasks] == ROWS, name
        # With no name to go by, it is the same.
        tasks = planned(drover, "--each-row", name, "--", "env")
        assert [list(task["values"].values()) for task in tasks] == ROWS, name
    assert drover.json("list") == []


@pytest.mark.parametrize("separator", ",;\t")
def test_any_value_that_python_writes_is_read_back(drover, separator):
    values = ["", " ", "x", '"', '""', "\n", "\n\n", " x ", ",", ";", "\t", '",\n"', "é"]
    rows = [["row", first, second] for first in values for second in values]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL).writerows([list("abc"), *rows])
    drover.write("s", text.getvalue())
    tasks = planned(drover, "--each-row", "s", "--", "env")
    assert [list(task["values"].values()) for task in tasks] == rows


def test_values_reach_the_task_as_text(drover):
    drover.write("s.csv", SAVED["excel"] + '\r\nx,"two\r\nlines\t\\n{id}"\r\n')
    code = 'printf "%s|" "$1" "$DROVER_VALUE_FASTQ" "$DROVER_VALUE_K" "{{print}}"'
    job = drover.submit("--each-row", "s.csv", "--grid", "k=1", "--output", "out/{Sample}", "--",
                        "sh", "-c", code, "sh", "{fastq}")
    drover("wait", job)
    for sample, value in [*ROWS, ["x", "two\nlines\t\\n{id}"]]:
        assert drover.read(f"out/{sample}") == f"{value}|{value}|1|{{print}}|"
    assert not (drover.work / "injected").exists()
    assert drover.show(f"{job}.1")["values"] == {"Sample": "007", "FASTQ": "a b.fq", "k": "1"}


@pytest.mark.parametrize("text, phrase", [
    ("a,b\n1,2\n1,2,3\n", "s:3: the row has 3 cells, and the header on line 1 has 2"),
    ("a,b\n1,2\nTotal\n", "s:3: the row has 1 cell"),
    ('a,b\n1,"2\n3,4\n', "s:2: a quote is not closed"),
    ('a,b\n1,5" disk\n', "s:2: a quote stands inside a value"),
    ('a,b\n1,"5" disk\n', "s:2: a quote stands inside a value"),
    ('a,b\n1,"two\nlines" "more"\n', "s:2: a quote stands inside a value"),
    ("a,b\n1,2\na,b\n", "s:3: the row repeats the header"),
    (b"a,b\n1,caf\xe9\n", "s:2: the text is not UTF-8"),
    ("a,b\n1,2\n".encode("utf-16"), "s:1: the file is UTF-16"),
    ("name,type\nx,y\nz,a\nv,w\n", "s:3: this row has a name that the job uses, but line 1"),
    ("a,b\n,\n", "has no rows below a header"),
    ("a,b,B\n1,2,3\n", "'b' and 'B' would both be DROVER_VALUE_B"),
    ("x;a;y,a,z\n1;2;3,4,5\n", "s:1: either ',' or ';' could separate"),
])
def test_an_ambiguous_sheet_is_refused_with_its_line(drover, text, phrase):
    drover.write("s", text)
    assert phrase in drover.refused("submit", "--each-row", "s", "--", "echo", "{a}")


def test_a_job_that_would_misuse_its_values_is_refused(drover):
    drover.write("s", "sample,id,mem\na b,1,1G\nc,1,lots\n")
    for words, phrase in [
        (["--", "echo", "{smaple}"], "did you mean {sample}?"),
        (["--output", "{sampel}.txt", "--", "true"], "did you mean {sample}?"),
        (["--env", "A={read.1}", "--", "true"], "write {{read.1}}"),
        (["--", "awk", "{print}"], "write {{print}}"),
        (["--", "echo", "{id}"], "write {ID} for the column"),
        (["--", "bash", "-ec", "rm {sample}.bam"], 'write "$DROVER_VALUE_SAMPLE"'),
        (["--output", "{ID}.txt", "--", "true"], "two rows would overwrite"),
        (["--grid", "k=1,2", "--output", "{sample}", "--", "true"], "put {k} or {index}"),
        (["--mem", "{mem}", "--", "true"], "task 2 (sample=c): --mem: 'lots'"),
        (["--array", "3", "--mem", "{mem}", "--", "true"], "indexes run from 1 to"),
        (["--grid", "k=", "--", "true"], "a value of k is empty"),
    ]:
        assert phrase in drover.refused("submit", "--each-row", "s", *words)
    assert drover.json("list") == []


def test_a_grid_is_crossed_with_the_rows_and_its_last_name_varies_fastest(drover):
    drover.write("s", "n\nx\ny\n")
    tasks = planned(drover, "--each-row", "s", "--grid", "b=1,2", "--grid", "a=p,q", "--", "echo",
                    "{n}{b}{a}")
    assert [task["command"][1] for task in tasks] == "x1p x1q x2p x2q y1p y1q y2p y2q".split()
    drover.write("jobs", json.dumps({"each_row": "s", "grid": {"b": [1, 2], "a": ["p", "q"]},
                                     "command": ["echo", "{n}{b}{a}"]}))
    assert planned(drover, "--jobs", "jobs") == tasks
    axes = [f"--grid={name}={','.join(map(str, range(1000)))}" for name in "abc"]
    job = drover.submit("--hold", *axes, "--", "true")
    assert drover.show(f"{job}.999999001")["values"] == {"a": "999", "b": "999", "c": "0"}


def test_each_task_gets_the_request_in_its_row(drover):
    drover.configure("[local]\ncpus = 2\n")
    drover.write("s", "mem,threads,hours\n100M,1,1\n200M,2,3\n")
    options = ["--each-row", "s", "--mem", "{mem}", "--time", "{hours}h"]
    job = drover.submit(*options, "--cpus", "{threads}", "--hold", "--", "true")
    drover("alter", job, "--time", "+1h")
    drover("release", job)
    assert drover.finish(job)["requested"]["memory_bytes"] == 200 << 20
    granted = [drover.show(f"{job}.{index}")["granted"] for index in (1, 2)]
    assert [(one["memory_bytes"] >> 20, one["cpus"], one["time_limit_s"]) for one in granted] == [
        (100, 1, 7200), (200, 2, 14400)]
    assert "task 2 could never run" in drover.refused(
        "submit", *options, "--cpus", "{hours}", "--", "true")


def test_tasks_are_named_by_their_values(drover):
    drover.write("s", "sample,note\nliver,=1+1\n007,-5\n")
    job = drover.shell("echo hello; test {sample} = liver", "--each-row", "s", "--name", "align")
    drover.finish(job)
    assert "1.2  sample=007" in drover("list", "--tasks").stdout
    assert "1 task (1.2 sample=007)" in drover("why", job).stdout
    assert "Task 1.2 (align sample=007) failed" in drover("why", f"{job}.2").stdout
    logs = drover("logs", job)
    assert (logs.stdout, "task 1.2 (sample=007):" in logs.stderr) == ("hello\nhello\n", True)
    for words, separator in [(["list", "--csv"], ","), (["list", "--tsv"], "\t"),
                             (["report", "--by", "task", "--csv"], ",")]:
        rows = list(csv.DictReader(io.StringIO(drover(*words, job).stdout), delimiter=separator))
        assert [(row["sample"], row["note"], row["state"]) for row in rows] == [
            ("liver", "'=1+1", "succeeded"), ("007", "-5", "failed")]
        assert float(rows[0]["wall_s"]) > 0 and int(rows[0]["peak_memory_bytes"]) > 0


def test_a_line_is_a_variable_too_and_a_nested_job_has_neither(drover):
    drover.write("lines", "a b\n")
    inner = "drover run -- sh -c 'echo \"[$DROVER_LINE$DROVER_VALUE_K]\"'"
    assert drover("run", "--cpus", "0", "--each-line", "lines", "--grid", "k=1", "--", "sh", "-c",
                  f'echo "$DROVER_LINE $DROVER_VALUE_K"; {inner}').stdout == "a b 1\n[]\n"


def test_an_empty_value_is_told_of_and_never_part_of_a_path(drover):
    drover.write("s", "project,sample,mate\nP,a,x\nP,b,\n")
    assert "task 2 (sample=b) has no value for {mate}, which is part of a path" in drover.refused(
        "submit", "--each-row", "s", "--", "rm", "-r", "out/{mate}")
    result = drover("run", "--each-row", "s", "--env", "A=<{mate}>", "--", "printenv", "A")
    assert (result.stdout, "no value for mate" in result.stderr) == ("<x>\n<>\n", True)


def test_after_each_refuses_to_pair_other_rows(drover):
    drover.write("one", "sample,step\na,1\nb,1\n")
    drover.write("two", "Sample,step\nb,2\na,2\n")
    drover.write("three", "step,Sample\n3,a\n3,b\n")
    first = drover.submit("--each-row", "one", "--", "echo", "{sample}")
    follower = ["--after-each", first, "--", "echo", "{sample}"]
    assert "task 1 has the Sample 'b', but task 1.1 has 'a'" in drover.refused(
        "submit", "--each-row", "two", *follower)
    drover("wait", drover.submit("--each-row", "three", *follower))
    assert drover("logs", "--name", "echo", "1.2", "2.1-9").stdout == "b\na\nb\n"
    assert [task["index"] for task in drover.json("list", "2.2-9")] == [2]
    assert drover("why", 1, 2).stdout.count("2 succeeded") == 2
