"""The error for a graph that CFG-MP cannot serve."""


class Refusal(ValueError):
    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"CFG-MP: {cause}. {remedy}, or set iterations to 0 to switch the projection off.")
        self.cause, self.remedy = cause, remedy
