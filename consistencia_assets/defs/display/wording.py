"""Messages are written in the command line's words. In the UI, an option is a field and most commands are jobs."""

import re

_FIELDS = {"from": "from_time", "to": "to_time", "rfc": "rfcs", "id": "ids"}
_OPTIONS = "from|to|rfc|id|now|layer|limit|tag|load-dts-desde|anomalies|canary-wait|publish|apply|reason|until|undo"
# Any other text in backticks, such as a command that has no job, stays as it is.
_WORDS = re.compile(rf"`consistencia (?:run (\w+)|(verify))`|`[^`]*`|(?<![\w-])--({_OPTIONS})(?![\w-])")
_RUN_WITH = re.compile(r"`?consistencia run (\w+) --(accept-deletions|dry-run)`?")


def for_the_ui(text: str, prefix: str) -> str:
    def said(found: re.Match[str]) -> str:
        if job := found[1] or found[2]:
            return f"the job `{prefix}{job}`"
        return f"`{_FIELDS.get(found[3], found[3].replace('-', '_'))}`" if found[3] else found[0]

    text = _RUN_WITH.sub(lambda found: f"the job `{prefix}{found[1]}` with `{found[2].replace('-', '_')}: true`", text)
    return _WORDS.sub(said, text.replace("by its KEY", "in `record_keys`"))
