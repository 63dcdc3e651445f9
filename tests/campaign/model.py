"""The scripted model, noting for each thread what it was sent and what it replied."""

import re
from collections import Counter

from campaign.ledger import Play

from standins.responses_api import ScriptedModel

THREAD = re.compile(r"\bTask (e\d+)\.")
_NONCE = re.compile(r"^\[Threadwarden [^\]]*nonce (\w+)\]", re.MULTILINE)


class NotingModel(ScriptedModel):
    def __init__(self, ledger):
        super().__init__()
        self._stories = ledger.stories
        self.requests = self  # whole requests would fill the memory in a long run

    def append(self, request):
        messages = [item for item in request["input"] if item.get("role") == "user"]
        said = "\n".join(part.get("text", "") for item in messages for part in item["content"])
        for_a_title = "format" in request.get("text", {})  # which a TUI asks for
        if not for_a_title and (named := THREAD.search(said)):
            story = self._stories[named[1]]
            story.conversations.add(request["prompt_cache_key"])
            story.prompts = max(story.prompts, said.count(named[0]))
            story.nonces |= Counter(_NONCE.findall(said))
            story.plays.append(Play(*self.next_step(request["input"], self.script_for)))
