"""An agent on MLflow's own tracing. docs/mlflow.md has the variables that send its spans to the Collector."""

import json
import sys

import mlflow
from openai import OpenAI

mlflow.openai.autolog()
client = OpenAI()

PARAMETERS = {"type": "object", "properties": {"service": {"type": "string"}}, "required": ["service"]}
TOOLS = [{"type": "function", "function": {"name": "get_status", "parameters": PARAMETERS}}]


@mlflow.trace(span_type="TOOL")
def get_status(service):
    return f"{service} is degraded"


@mlflow.trace(name="ops-agent", span_type="AGENT")
def answer(question):
    messages = [{"role": "user", "content": question}]
    while True:
        reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=TOOLS).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            result = get_status(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


if __name__ == "__main__":
    print(answer(sys.argv[1]))
