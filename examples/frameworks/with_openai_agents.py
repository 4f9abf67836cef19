"""turnclock record -- python with_openai_agents.py"""

from agents import Agent, Runner, function_tool
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from tracing import start_tracing

start_tracing()
OpenAIAgentsInstrumentor().instrument()


def weather(city: str) -> str:
    """Get the weather."""
    return f"It is sunny in {city}."


agent = Agent(name="trip", model="gpt-4o", tools=[function_tool(weather)])
print(Runner.run_sync(agent, "Plan my trip.").final_output)
