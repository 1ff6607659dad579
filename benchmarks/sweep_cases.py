"""The single ops that the sweep times: each size, dtype and layout that may hide a cliff."""

from collections.abc import Iterator
from dataclasses import dataclass

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Operand:
    """`stepped` takes every other column of a wider array, and `inset` all but the outer two."""

    shape: Shape
    dtype: str = "float32"
    layout: str = "dense"

    def request(self) -> str:
        return " ".join(map(str, (self.dtype, self.layout, len(self.shape), *self.shape)))

    def __str__(self) -> str:
        dtype = "" if self.dtype == "float32" else f" {self.dtype}"
        is_view = self.layout in ("transposed", "stepped", "inset")
        return "x".join(map(str, self.shape)) + dtype + (f" {self.layout}" if is_view else "")


@dataclass(frozen=True)
class Case:
    """For a convolution, `axis` is the stride."""

    op: str
    operands: tuple[Operand, ...]
    axis: int | None = None

    def request(self) -> str:
        return " ".join((self.op, str(self.axis or 0), *map(Operand.request, self.operands)))

    def __str__(self) -> str:
        word = "stride" if self.op.startswith("conv") else "axis"
        axis = "" if self.axis is None else f"; {word} {self.axis}"
        return f"{self.op}({', '.join(map(str, self.operands))}{axis})"


def case(op: str, *operands: Operand | Shape, axis: int | None = None) -> Case:
    return Case(op, tuple(x if isinstance(x, Operand) else Operand(x) for x in operands), axis)


def indices(shape: Shape, limit: int) -> Operand:
    return Operand(shape, "index", str(limit))


SQUARE = (512, 512)
ODD = (333, 777)
NARROW = (100_000, 3)
CUBE = (48, 65, 80)
VIEWS = tuple(Operand(SQUARE, layout=layout) for layout in ("transposed", "stepped", "inset"))
OTHER_FLOATS = ("float64", "bfloat16")
INTEGERS = ("int32", "int64", "uint8")


def sizes() -> Iterator[Case]:
    for size in (1, 7, 100, 1023, 8191, 2**15 + 1, 2**17, 1_000_003, 2**22, 2**24):
        yield case("add", (size,), (size,))
        yield case("exp", (size,))
        yield case("sum", (size,), axis=0)


def elementwise() -> Iterator[Case]:
    for dtype in ("float32", *OTHER_FLOATS, *INTEGERS):
        x = Operand((100_003,), dtype)
        yield from (case("add", x, x), case("less", x, x), case("scale", x))
        yield case("where", Operand(x.shape, "bool"), x, x)
        if dtype not in INTEGERS:
            yield case("divide", x, x)
            yield from (case(op, x) for op in ("relu", "exp", "sin", "sigmoid"))


def layouts() -> Iterator[Case]:
    for rows, columns in (SQUARE, ODD, NARROW, (3, 100_000), (16, 16)):
        yield case("add", (rows, columns), (columns,))
        yield case("add", (rows, columns), (rows, 1))
        yield case("add", (rows, 1), (columns,))
    yield case("add", CUBE, (CUBE[1], 1))
    for view in (*VIEWS, Operand(NARROW, layout="transposed"), Operand(NARROW, layout="inset")):
        yield from (case("add", view, view.shape), case("add", view, view))
        yield from (case("exp", view), case("copy", view))


def along_each_axis(op: str, operands: tuple[Operand | Shape, ...]) -> Iterator[Case]:
    for x in operands:
        rank = len(x.shape if isinstance(x, Operand) else x)
        yield from (case(op, x, axis=axis) for axis in range(rank))


def typed(shape: Shape, *dtypes: str) -> tuple[Operand, ...]:
    return tuple(Operand(shape, dtype) for dtype in dtypes)


def reductions() -> Iterator[Case]:
    yield from along_each_axis("sum", (SQUARE, ODD, NARROW, CUBE, (16, 16), *VIEWS))
    yield from along_each_axis("sum", typed(SQUARE, *OTHER_FLOATS, *INTEGERS))
    yield from along_each_axis("mean", (ODD, *typed(ODD, "bfloat16")))
    yield from along_each_axis("var", (ODD, NARROW))
    for op in ("max", "argmax"):
        yield from along_each_axis(op, (ODD, NARROW, (2**20,), *typed(ODD, "bfloat16", "int32")))


def softmax() -> Iterator[Case]:
    shapes = (SQUARE, ODD, NARROW, CUBE, (16, 16), (50_257,), VIEWS[0])
    yield from along_each_axis("softmax", (*shapes, *typed(SQUARE, *OTHER_FLOATS)))


def ordering() -> Iterator[Case]:
    yield from along_each_axis("cumsum", (ODD, NARROW, (2**20,), *typed(ODD, "float64", "int64")))
    lines = ((100,), (2**18,), (200, 300), (20_000, 3))
    yield from along_each_axis("sort", (*lines, *typed((2**16,), "float64", "int32", "int64")))
    yield from along_each_axis("argsort", ((1000,), (200, 300)))
    yield from along_each_axis("top3", ((50_257,), ODD, (20_000, 10)))
    yield from along_each_axis("top100", ((50_257,), ODD))


def indexing() -> Iterator[Case]:
    for shape, count in (((100,), 10), ((2**18,), 2**17), (NARROW, 50_000), ((10_000, 256), 2048)):
        yield case("take", shape, indices((count,), shape[0]), axis=0)
        yield case("scatter_add", shape, indices((count,), shape[0]), (count, *shape[1:]))
    yield case("take", ODD, indices((500,), ODD[1]), axis=1)
    yield case("take_along", (4096, 100), indices((4096, 1), 100), axis=1)
    for axis in (0, 1):
        yield case("take_along", ODD, indices(ODD, ODD[axis]), axis=axis)


def copies() -> Iterator[Case]:
    for shape in ((8, 8), ODD, NARROW):
        yield from (case("concat", shape, shape, shape, axis=axis) for axis in (0, 1))
    for dtype in (*OTHER_FLOATS, "float16", *INTEGERS, "bool"):
        yield case("cast", (100_003,), Operand((1,), dtype))
        yield case("cast", Operand((100_003,), dtype), (1,))


def products() -> Iterator[Case]:
    for size in (4, 17, 64, 255, 512):
        yield case("matmul", (size, size), (size, size))
    for matrix in (Operand((1024, 1024)), Operand((1024, 1024), layout="transposed")):
        yield from (case("matmul", matrix, (1024,)), case("matmul", (1024,), matrix))
    yield case("matmul", (100_003,), (100_003,))
    skinny = ((8, 768, 2304), (4096, 256, 8), (8, 20_000, 8), (1024, 4, 1024), (100_000, 3, 3))
    for m, k, n in (*skinny, (3, 100_000, 3)):
        yield case("matmul", (m, k), (k, n))
    turned = Operand((300, 300), layout="transposed")
    yield from (case("matmul", turned, turned.shape), case("matmul", turned.shape, turned))
    yield case("matmul", turned, turned)
    for count, size in ((10_000, 3), (4096, 4), (1000, 9), (256, 16), (32, 64)):
        yield case("matmul", (count, size, size), (count, size, size))
    yield case("matmul", (10_000, 3, 3), (10_000, 3, 1))
    for x in typed((200, 200), *OTHER_FLOATS, "int32", "int64"):
        yield case("matmul", x, x)


def convolutions() -> Iterator[Case]:
    layers = (
        ((1, 8, 8, 4), (3, 3, 4, 4), 1),
        ((32, 28, 28, 1), (3, 3, 1, 32), 1),
        ((8, 28, 28, 32), (3, 3, 32, 64), 1),
        ((8, 31, 31, 24), (3, 3, 24, 40), 2),
        ((8, 14, 14, 256), (1, 1, 256, 64), 1),
        ((8, 28, 28, 64), (3, 3, 1, 64), 1),
        ((2, 112, 112, 3), (7, 7, 3, 64), 2),
        ((1, 7, 7, 256), (3, 3, 256, 256), 1),
    )
    for images, weights, stride in layers:
        operands = (Operand(images, layout="images"), Operand(weights, layout="filter"))
        yield from (case(op, *operands, axis=stride) for op in ("conv", "conv_grad"))


GROUPS = {
    "sizes from 1 to 2²⁴": sizes,
    "elementwise, by dtype": elementwise,
    "broadcasts and views": layouts,
    "reductions and argmax": reductions,
    "softmax": softmax,
    "cumsum, sort and topk": ordering,
    "gather and scatter": indexing,
    "concat and casts": copies,
    "matrix products": products,
    "convolution": convolutions,
}
