"""The usage of a reply of Anthropic's Messages API, in a log or on the wire."""

from turnclock.analyzer.model.session import Usage
from turnclock.analyzer.readers.fields import Fields, Tokens
from turnclock.analyzer.readers.thread import tier_of


class CacheWrites(Fields):
    ephemeral_1h_input_tokens: Tokens | None = None


class OutputDetails(Fields):
    thinking_tokens: Tokens | None = None


class ServerTools(Fields):
    web_search_requests: Tokens | None = None


class ApiUsage(Fields):
    input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None
    cache_read_input_tokens: Tokens | None = None
    cache_creation_input_tokens: Tokens | None = None
    cache_creation: CacheWrites | None = None
    output_tokens_details: OutputDetails | None = None
    speed: str | None = None
    service_tier: str | None = None
    server_tool_use: ServerTools | None = None
    iterations: list["ApiUsage"] | None = None
    type: str | None = None
    model: str | None = None
    """These two are set on an iteration. Only those of type `message` are in the top-level sums."""

    def neutral(self, model: str | None) -> Usage:
        usage = Usage(
            self.input_tokens or 0,
            self.output_tokens,
            self.cache_read_input_tokens or 0,
            self.cache_creation_input_tokens or 0,
        )
        usage.model, usage.tier = model, tier_of(self.speed, self.service_tier)
        if self.cache_creation:
            usage.cache_write_1h = self.cache_creation.ephemeral_1h_input_tokens or 0
        if self.output_tokens_details:
            usage.reasoning = self.output_tokens_details.thinking_tokens
        if self.server_tool_use:
            usage.searches = self.server_tool_use.web_search_requests or 0
        return usage
