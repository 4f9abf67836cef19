from turnclock.promptfoo import call_api

__all__ = ["call_api"]
