# A synthetic model: one rate limit, which the SDK retries unseen, then a call and an answer.
replies:
  - {status: 429, retryAfterMs: 100}
  - toolCalls: [{name: bash, input: {command: "sleep 0.2; echo Open daily > hours.txt"}}]
    durationMs: 300
  - {text: I wrote the opening hours., durationMs: 150}
