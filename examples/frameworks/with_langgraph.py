"""turnclock record -- python with_langgraph.py"""

from langchain.agents import create_agent
from openinference.instrumentation.langchain import LangChainInstrumentor
from tracing import start_tracing

start_tracing()
LangChainInstrumentor().instrument()


def weather(city: str) -> str:
    """Get the weather."""
    return f"It is sunny in {city}."


agent = create_agent("openai:gpt-4o", [weather])
print(agent.invoke({"messages": [("user", "Plan my trip.")]})["messages"][-1].content)
