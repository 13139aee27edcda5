import keras
from keras import ops


class SignDescent(keras.optimizers.Optimizer):
    """Moves each weight by the rate, against the sign of its gradient's running mean."""

    def __init__(self, learning_rate: float, decay: float = 0.9) -> None:
        super().__init__(learning_rate)
        self.decay = decay

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self._means = self.add_optimizer_variables(variables, "mean")

    def update_step(self, gradient: keras.KerasTensor, variable: keras.Variable, learning_rate: float) -> None:
        mean = self._means[self._get_variable_index(variable)]
        self.assign(mean, self.decay * mean + (1 - self.decay) * gradient)
        self.assign_sub(variable, learning_rate * ops.sign(mean))
