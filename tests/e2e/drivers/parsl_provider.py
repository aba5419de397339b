import json
import sys

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.launchers import SingleNodeLauncher


@parsl.python_app
def square(number):
    return number * number


@parsl.python_app
def environment():
    import os
    return dict(os.environ)


@parsl.bash_app
def broken():
    return "exit 3"


def main(provider, options):
    # A launcher is given by name, as in "SrunLauncher".
    launcher = getattr(parsl.launchers, options.pop("launcher", SingleNodeLauncher.__name__))
    blocks = getattr(parsl.providers, provider)(
        init_blocks=1, max_blocks=1, launcher=launcher(), **options)
    executor = HighThroughputExecutor(address="127.0.0.1", max_workers_per_node=1, provider=blocks)
    with parsl.load(parsl.Config([executor], usage_tracking=0, strategy="none",
                                 strategy_period=0.5)):
        return {
            "square": square(7).result(),
            "failed_with": broken().exception().exitcode,
            "environment": environment().result(),
            "block": blocks.status(list(blocks.resources))[0].state.name,
        }


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
