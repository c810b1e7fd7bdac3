"""An ant that learns to follow a winding trail of food, with gaps, on a grid that wraps round."""

from gpkit import gp

TRAIL = """
.####...............
....#......##.##....
....#.....#.....#...
....#.....#.....#...
....###.##..........
................#...
................#...
...#.##.##......#...
..#.......#.........
..#.......#.....#...
...........##.##....
..#.................
..#.................
...##.###..####.....
""".split()  # noqa: SIM905
FOOD = frozenset((x, y) for y, row in enumerate(TRAIL) for x, c in enumerate(row) if c == "#")
SIDE, MOVES = 32, 400  # too few moves to sweep the grid blindly


class Ant:
    def __init__(self) -> None:
        self.place, self.heading = (0, 0), (1, 0)
        self.food, self.moves_left = set(FOOD), MOVES

    def ahead(self) -> tuple[int, int]:
        (x, y), (dx, dy) = self.place, self.heading
        return (x + dx) % SIDE, (y + dy) % SIDE

    def if_food_ahead(self, yes, no) -> float:
        return yes() if self.ahead() in self.food else no()

    def move(self) -> None:
        self.moves_left -= 1
        if self.moves_left >= 0:
            self.place = self.ahead()
            self.food.discard(self.place)

    def left(self) -> None:
        self.moves_left -= 1
        self.heading = self.heading[1], -self.heading[0]

    def right(self) -> None:
        self.moves_left -= 1
        self.heading = -self.heading[1], self.heading[0]


def food_eaten(program: gp.Program) -> int:
    ant = Ant()
    while ant.moves_left > 0 and ant.food:
        program(state=ant)
    return len(FOOD) - len(ant.food)


def main(population_size: int = 1000, generations: int = 50, random_state: int = 0) -> gp.Result:
    actions = [gp.Primitive(action, state=True) for action in (Ant.move, Ant.left, Ant.right)]
    sensor = gp.Primitive(Ant.if_food_ahead, lazy=True, state=True)
    result = gp.evolve(
        gp.PrimitiveSet([sensor, "progn2", "progn3", *actions], state=Ant),
        gp.Score(food_eaten, maximum=len(FOOD), hits=int, repeatable=True),
        population_size=population_size,
        generations=generations,
        initialisation=gp.Initialisation(max_depth=4),
        breeding=gp.Breeding(elitism=1, parsimony=0.01, mutation_rate=0.3),
        random_state=random_state,
    )
    best = result.best
    print(f"The ant eats {best.hits} of {len(FOOD)} pieces in generation {best.generation}")
    print(best.program.sexpr())
    return result


if __name__ == "__main__":
    main()
