"""A double for ONNX Runtime, whose sessions return `answers` while a script has set some."""

import onnxruntime

answers = []
Session = onnxruntime.InferenceSession


class ScriptedSession:
    def __init__(self, model, *args, **kwargs):
        self.real = None if answers else Session(model, *args, **kwargs)

    def run(self, names, inputs):
        return self.real.run(names, inputs) if self.real else list(answers)

    def get_session_options(self):
        return onnxruntime.SessionOptions()

    def get_providers(self):
        return ["CPUExecutionProvider"]

    def get_provider_options(self):
        return {}


onnxruntime.InferenceSession = ScriptedSession
