"""One replica's part of a step's global batch."""

import tensorflow as tf

_STREAMS_PER_SEED = 2**16


class ReplicaContext:
    """Draws noise for the global batch and keeps this replica's rows.

    So replicas never share noise, and their number does not change the run.
    """

    def __init__(self, images: tf.Tensor, seed: int, step: tf.Tensor) -> None:
        context = tf.distribute.get_replica_context()
        self.replicas = context.num_replicas_in_sync
        self._seed, self._step, self._draws = seed, step, 0
        self._size = tf.shape(images)[0]
        self._start, self._total = 0, self._size
        if self.replicas > 1:
            # The last batch of a user's data set can split unevenly.
            replica = context.replica_id_in_sync_group
            own = tf.one_hot(replica, self.replicas) * tf.cast(self._size, tf.float32)
            sizes = tf.cast(context.all_reduce("SUM", own), tf.int32)
            self._start, self._total = tf.reduce_sum(sizes[:replica]), tf.reduce_sum(sizes)

    def normal(self, width: int, every: int = 1) -> tf.Tensor:
        """A row for each image, or for the first of `every` so many."""
        start, size, total = (-(-count // every) for count in (self._start, self._size, self._total))
        spare = int(every > 1 < self.replicas)  # a replica's images can begin within a group
        return tf.random.stateless_normal((total + spare, width), self._next_key())[start : start + size]

    def uniform(self) -> tf.Tensor:
        return tf.random.stateless_uniform((self._total,), self._next_key())[self._start : self._start + self._size]

    def mean(self, values: tf.Tensor) -> tf.Tensor:
        """This replica's term of the global mean. Optimizers sum gradients over replicas."""
        return tf.reduce_sum(values) / tf.cast(self._total, values.dtype)

    def total(self, term: tf.Tensor) -> tf.Tensor:
        """The sum of every replica's term."""
        return tf.distribute.get_replica_context().all_reduce("SUM", term) if self.replicas > 1 else term

    def _next_key(self) -> tf.Tensor:
        self._draws += 1
        return tf.stack([tf.constant(self._seed * _STREAMS_PER_SEED + self._draws, tf.int64), self._step])
