"""Run the speed benchmarks, each in its own process. They print Markdown tables.

Use an otherwise idle machine. Each section is a script in this directory, with more options of its own.
"""

import subprocess
import sys
import time
from pathlib import Path

from timing import create_parser

SECTIONS = ("library", "scaling", "startup", "node", "scene_map", "bag", "commands")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS, help="the sections to run")
    parser.add_argument("--baseline", type=Path, help="another checkout with a .venv, to compare start-up times with")
    args = parser.parse_args()
    if not (args.data / "sequences").is_dir():
        parser.error(f"--data '{args.data}' has no sequences/ directory")

    failed_sections = []
    for section in args.only:
        command = [sys.executable, Path(__file__).with_name(f"{section}.py"), "--data", args.data]
        if section == "startup" and args.baseline:
            command += ["--baseline", args.baseline]
        print(f"## {section}\n", flush=True)
        start_time = time.perf_counter()
        if subprocess.run(command, check=False).returncode:
            failed_sections.append(section)
        print(f"({section} ran for {time.perf_counter() - start_time:.0f} s)\n", flush=True)
    if failed_sections:
        sys.exit(f"failed sections: {', '.join(failed_sections)}")


if __name__ == "__main__":
    main()
