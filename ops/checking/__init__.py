"""The fixture checker: reader, oracle, pass rule, runner and report. Private to the project.

`format_report(check_paths(paths, xp))` runs fixture files on a namespace and gives the table.
"""

from .report import all_passed, format_json, format_report
from .runner import check_paths

__all__ = ["all_passed", "check_paths", "format_json", "format_report"]
