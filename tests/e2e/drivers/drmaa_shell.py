"""Calls drmaa-python for a test: a line of JSON comes in for each call, and one goes out."""

import json
import sys

import drmaa

session = drmaa.Session()


def submit(attributes, bulk=None):
    with session.createJobTemplate() as template:
        for name, value in attributes.items():
            # drmaa-python passes on a time limit only if it is given as bytes.
            is_limit = name.endswith("Limit") and isinstance(value, str)
            setattr(template, name, value.encode() if is_limit else value)
        return session.runBulkJobs(template, *bulk) if bulk else session.runJob(template)


def wait(job, timeout):
    return session.wait(job, timeout)._asdict()


def about():
    return {"contact": session.contact, "system": session.drmsInfo}


OWN = {"submit": submit, "wait": wait, "about": about}

for line in sys.stdin:
    name, *arguments = json.loads(line)
    try:
        answer = {"value": (OWN.get(name) or getattr(session, name))(*arguments)}
    except drmaa.errors.DrmaaException as error:
        answer = {"error": f"{type(error).__name__}: {error}"}
    print(json.dumps(answer), flush=True)
