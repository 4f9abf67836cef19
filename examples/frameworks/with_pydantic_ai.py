"""turnclock record -- python with_pydantic_ai.py"""

from pydantic_ai import Agent
from tracing import start_tracing

start_tracing()
Agent.instrument_all()


def weather(city: str) -> str:
    """Get the weather."""
    return f"It is sunny in {city}."


print(Agent("openai-chat:gpt-4o", tools=[weather]).run_sync("Plan my trip.").output)
