"""Rewords messages for Dagster's UI.

Messages are written for the command line. In the UI, an option is a field of the launchpad, and most commands are jobs.
"""

import re

# The options whose field has another name.
_FIELDS = {"from": "from_time", "to": "to_time", "rfc": "rfcs", "group": "groups", "id": "ids"}
_OPTIONS = (
    "from|to|rfc|group|id|now|layer|limit|tag|load-dts-desde|anomalies|canary-wait|publish|apply|reason|until|undo"
)
# The groups are a layer that is run, the command verify, and an option. Any other text in backticks, such as a command
# that has no job, matches with no group, so that it stays as it is.
_WORDS = re.compile(rf"`consistencia (?:run (\w+)|(verify))`|`[^`]*`|(?<![\w-])--({_OPTIONS})(?![\w-])")
# A command that runs a layer with a flag, which becomes a job with a field set to true.
_RUN_WITH = re.compile(r"`?consistencia run (\w+) --(accept-deletions|accept-source|dry-run)`?")


def for_the_ui(text: str, prefix: str) -> str:
    """The text with fields in place of options, and jobs in place of commands. The jobs' names get the `prefix`."""

    def reword(found: re.Match[str]) -> str:
        if job := found[1] or found[2]:
            return f"the job `{prefix}{job}`"
        if option := found[3]:
            return f"`{_FIELDS.get(option, option.replace('-', '_'))}`"
        return found[0]

    text = _RUN_WITH.sub(lambda found: f"the job `{prefix}{found[1]}` with `{found[2].replace('-', '_')}: true`", text)
    text = text.replace("`consistencia run --feeds`", f"the job `{prefix}prove_feeds`")
    # KEY is the argument of the command `ack`, and `record_keys` is the job's field for it.
    return _WORDS.sub(reword, text.replace("by its KEY", "in `record_keys`"))
