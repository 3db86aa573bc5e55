"""Sums across the fixed-width vectors of `lanes`."""

from typing import Any

from llvmlite import ir

from skgraph._compiled.lanes import intrinsic


@intrinsic
def dot(typing: Any, first: Any, second: Any) -> Any:
    """Return the dot product, adding halves so that every processor rounds alike."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        terms, width, index = builder.fmul(*args), first.width, ir.IntType(32)
        while width := width // 2:
            picks = ir.VectorType(index, width)
            low, high = (
                builder.shuffle_vector(terms, terms, picks(list(range(i, i + width))))
                for i in (0, width)
            )
            terms = builder.fadd(low, high)
        return builder.extract_element(terms, index(0))

    return first.dtype(first, second), generate
