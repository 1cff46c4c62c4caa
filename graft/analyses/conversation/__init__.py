"""Does being told that a reply is wrong help?"""

from graft.analyses.base import Analysis, register
from graft.analyses.conversation import numbers, words

ANALYSIS = register(
    Analysis(
        name="conversation",
        order=130,
        results=numbers.ConversationResults,
        compute=numbers.compute,
        sections=[words.conversation_section],
        terminal=words.terminal,
    )
)
