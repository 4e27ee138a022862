"""The nodes word their messages for a terminal. The page has buttons, and a box that takes a suggestion."""

import re

_BUTTONS = {  # that do what each service does, in the modes in which a message names it
    "bfm/stop": "Stop",
    "bfm/damp": "Emergency stop",
    "bfm/get_up": "Get up",
    "bfm/reset": "Clear fault",
    "bfm/arm": "Arm",
    "bfm/start": "Start balancing",
}
_PHRASES = {
    **{rf"call (the service )?{name}(: `bfm call {name}`)?": f"press {label}" for name, label in _BUTTONS.items()},
    r"publish true on bfm/estop": "press Emergency stop",
    r"publish false on bfm/estop": "press Release emergency stop",
    r"through the services .*`bfm call --help`": "with the buttons that the top panel offers",
    r"`bfm inspect` lists": "The Tasks and Reference tabs list",
    r"`bfm inspect` describes": "The Tasks and Reference tabs describe",
}
_MISSPELT = re.compile(r"unknown [a-z ]+ '([\w.]+)'\. The nearest names are: ([\w., ]+?)\.(?: |$)")
_OFFERED = re.compile(r"`([^`]+)` ?(?:\(|;|\.)|Write, for example, (.+)$")


def in_page_terms(message: str) -> str:
    """The message, with the page's own controls in place of services and commands."""
    for pattern, phrase in _PHRASES.items():
        message = re.sub(pattern, phrase, message)
    return message


def suggestions(prompt: str, refusal: str) -> list[str]:
    """The prompts that a refusal offers in place of `prompt`."""
    if match := _MISSPELT.search(refusal):
        before, *after = re.split(rf"(?<![\w.]){re.escape(match[1])}(?![\w.])", prompt, flags=re.IGNORECASE)
        return [name.join([before, *after]) for name in match[2].split(", ") if after]
    offers = ("".join(groups) for groups in _OFFERED.findall(refusal))
    return [offer for offer in offers if not offer.startswith(("bfm ", "ros2 "))]
