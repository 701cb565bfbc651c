"""Random models of household objects, upright at the origin."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ...core.arrays import Array
from . import textures
from .primitives import BALL, CYLINDER, Material, ObjectModel, Radii, Solid, euler_to_matrix
from .sampling import choose_option, sample_colour, sample_log_uniform


class ObjectBuilder:
    """Builds the objects of one scene. A dominant colour and skewed category frequencies make neighbours similar.

    Args:
        rng: The scene's random generator.
        table_colour: RGB; one of the candidates for the dominant colour.
        prefer_packaging: Whether printed boxes, cans and bottles dominate.
    """

    def __init__(self, rng: Generator, table_colour: Array, prefer_packaging: bool) -> None:
        self._rng = rng
        self._dominant_colour = choose_option(rng, (table_colour, sample_colour(rng, 0.2)))
        self._dominant_colour_probability = choose_option(rng, (0.05, 0.1, 0.2, 0.3, 0.85))
        self._print_probability = choose_option(rng, (0.9, 1.0) if prefer_packaging else (0.1, 0.7, 0.8, 0.9, 1.0))
        category_weights = {
            self.build_box: 7 + 25 * prefer_packaging,
            self.build_can: 4 + 8 * prefer_packaging,
            self.build_bottle: 3 + 3 * prefer_packaging,
            self.build_mug: 2.5,
            self.build_dish: 2.5,
            self.build_fruit: 2.5,
            self.build_curved_tube: 1.2,
            self.build_tool: 3.5,
            self.build_book: 2,
            self.build_screen: 0.8,
            self.build_toy: 2.5,
            self.build_drill: 1.2,
            self.build_moulded_part: 1.5,
        }
        self._category_builders = list(category_weights)
        self._category_probabilities = rng.dirichlet(np.array(list(category_weights.values())) * 0.4)

    def build_random_object(self) -> ObjectModel:
        """Return an object of a category drawn from the scene's category frequencies."""
        index = self._rng.choice(len(self._category_builders), p=self._category_probabilities)
        return self._category_builders[index]()

    def build_box(self) -> ObjectModel:
        """Return a carton."""
        rng = self._rng
        size = rng.uniform(0.05, 0.2), rng.uniform(0.025, 0.09), rng.uniform(0.05, 0.25)
        parts = [Solid(size, (0, 0, 0), self._sample_material())]
        if rng.random() < 0.35:  # a separate print on the narrow sides
            side_colour = choose_option(rng, (self._sample_colour(), np.full(3, 230)))
            side_material = self._create_material(textures.generate_small_print_texture(rng, side_colour))
            parts.append(Solid(np.multiply(size, (1.004, *rng.uniform((0.8, 0.6), 0.99))), (0, 0, 0), side_material))
        if rng.random() < 0.2:
            lid_size = size[0] + 0.002, size[1] + 0.002, 0.015
            parts.append(Solid(lid_size, (0, 0, size[2] / 2), self._sample_plain_material()))
        return self._rotate_to_horizontal(parts, 0.35)

    def build_can(self) -> ObjectModel:
        """Return a round or oval can with a lid."""
        rng = self._rng
        width = rng.uniform(0.05, 0.12)
        depth, height = width * choose_option(rng, (1, 1, 1, 0.6)), sample_log_uniform(rng, 0.03, 0.23)
        lid_size = width * 1.03, depth * 1.03, rng.uniform(0.003, 0.02)
        lid = Solid(lid_size, (0, 0, height / 2), self._sample_material(0.3), CYLINDER)
        body = Solid((width, depth, height), (0, 0, 0), self._sample_material(), CYLINDER)
        return self._rotate_to_horizontal([body, lid], 0.2)

    def build_bottle(self) -> ObjectModel:
        """Return a bottle with a label and a cap."""
        rng = self._rng
        width, height, shoulder = rng.uniform(0.045, 0.1), rng.uniform(0.07, 0.18), rng.uniform(0.015, 0.07)
        depth, neck = width * choose_option(rng, (1, 1, 0.6)), rng.uniform(0.25, 0.6)
        material = self._sample_plain_material()
        label_size = width + 0.001, depth + 0.001, height * rng.uniform(0.4, 0.95)
        cap_size = width * neck * 1.1, width * neck * 1.1, rng.uniform(0.015, 0.05)
        label_material = self._sample_material()
        cap_material = choose_option(rng, (material, self._sample_plain_material()))
        parts = [
            Solid((width, depth, height), (0, 0, 0), replace(material, bevel=0), CYLINDER),
            Solid(label_size, (0, 0, 0), label_material, CYLINDER),
            Solid((width, depth, shoulder), (0, 0, (height + shoulder) / 2), material, (1, 0.65 + neck / 2.5, neck)),
            Solid(cap_size, (0, 0, height / 2 + shoulder + cap_size[2] / 2), cap_material, CYLINDER),
        ]
        return self._rotate_to_horizontal(parts, 0.2)

    def build_mug(self) -> ObjectModel:
        """Return a mug with a handle, or a tapered cup without one."""
        rng = self._rng
        width, height, material = rng.uniform(0.06, 0.11), rng.uniform(0.06, 0.13), self._sample_material(0.4)
        base_radius = choose_option(rng, (1, 1, 0.85, 0.7))
        radii = base_radius, (1 + base_radius) / 2, 1
        parts = [Solid((width, width, height), (0, 0, 0), material, radii, hollow=True)]
        if base_radius > 0.8:
            angles = np.linspace(-1.8, 1.8, 7)
            path = np.column_stack([width / 2 + 0.03 * np.cos(angles), 0 * angles, 0.32 * height * np.sin(angles)])
            parts += build_tube(path, np.full(6, 0.012), replace(material, texture=material.texture[:2, :2]))
        return self._rotate_to_horizontal(parts, 0.1)

    def build_dish(self) -> ObjectModel:
        """Return a plate or a bowl."""
        width, height = self._rng.uniform(0.11, 0.26), sample_log_uniform(self._rng, 0.015, 0.09)
        base_radius = self._rng.uniform(0.4, 0.75)
        radii = base_radius, 0.6 + 0.4 * base_radius, 1
        return [Solid((width, width, height), (0, 0, 0), self._sample_material(0.25), radii, hollow=True)]

    def build_fruit(self) -> ObjectModel:
        """Return one to three overlapping ellipsoids."""
        rng = self._rng
        size, material = rng.uniform(0.04, 0.1) * rng.uniform(0.85, 1.2, 3), self._sample_organic_material()
        return [Solid(size, center, material, BALL) for center in rng.normal(0, 0.008, (rng.integers(1, 4), 3))]

    def build_meal(self) -> list[ObjectModel]:
        """Return a plate, followed by the pieces of food on it."""
        rng = self._rng
        plate, pieces = replace(self.build_dish()[0], center=np.zeros(3)), []
        width, _, height = plate.size
        for _ in range(rng.integers(1, 4)):
            texture = textures.generate_food_texture(rng)
            scale, radii = width * sample_log_uniform(rng, 0.12, 0.6), choose_option(rng, (BALL, BALL, CYLINDER, None))
            portion_center = rng.normal(0, 0.1 * width, 2)
            for _ in range(rng.integers(1, 2 + int(0.8 * width / scale))):
                center = np.array([*(portion_center + rng.normal(0, 0.1 * width, 2)), rng.uniform(0, 0.5) * height])
                size = scale * rng.uniform((0.7, 0.4, 0.2), (1.2, 1, 0.6))
                material = Material(texture, 0, rng.uniform(0, 0.6), 0.008)
                rotation = euler_to_matrix("z", rng.uniform(0, 7))
                offsets = rng.normal(0, 0.12, (1 if radii != BALL else rng.integers(1, 6), 3)) * size
                pieces.append([Solid(size, center + offset, material, radii, rotation=rotation) for offset in offsets])
        return [[plate], *pieces]

    def build_curved_tube(self) -> ObjectModel:
        """Return a banana, a sausage or a hose."""
        angles = np.linspace(-1, 1, 8) * self._rng.uniform(0.3, 1.5)
        path = self._rng.uniform(0.08, 0.13) * np.column_stack([np.sin(angles), np.cos(angles), 0 * angles])
        widths = self._rng.uniform(0.015, 0.04) * np.array([0.6, 0.9, 1, 1, 1, 0.9, 0.55])
        return build_tube(path, widths, self._sample_organic_material())

    def build_tool(self) -> ObjectModel:
        """Return a pen, a spoon, a hammer or pliers."""
        rng = self._rng
        length, width = rng.uniform(0.06, 0.13), rng.uniform(0.009, 0.028)
        grip_material, plain_material = self._sample_material(0.3), self._sample_plain_material()
        steel = Material(textures.generate_plain_texture(rng, np.full(3, 150)), 0, 0.9)
        head_material = choose_option(rng, (grip_material, plain_material, steel))
        head_size = rng.uniform(0.012, 0.07), rng.uniform(0.006, 0.02), rng.uniform(0.02, 0.06)
        parts = [
            Solid((width, width, length), (0, 0, -length / 2), grip_material, self._sample_radii()),
            Solid((width * 0.6, width * 0.5, length * 0.6), (0, 0, length * 0.3), head_material, CYLINDER),
            Solid(head_size, (0, 0, length * 0.6), head_material, self._sample_radii()),
        ][: rng.integers(2, 4)]
        if rng.random() < 0.2:
            parts += [part.transform(euler_to_matrix("y", 0.4)) for part in parts]
        if rng.random() < 0.5:  # cutlery is thinner than a depth camera resolves
            parts = [replace(part, size=np.multiply(part.size, (1, 0.3, 1))) for part in parts]
        return self._rotate_to_horizontal(parts, 1)

    def build_book(self) -> ObjectModel:
        """Return a book, a phone or a keyboard."""
        rng = self._rng
        width, depth, height = rng.uniform(0.07, 0.3), rng.uniform(0.1, 0.22), rng.uniform(0.008, 0.04)
        covers = self._sample_material(), self._sample_material(), Material(textures.generate_tiles_texture(rng, 192))
        return [
            Solid((width, depth, height), (0, 0, 0), choose_option(rng, covers)),
            Solid((width, depth + 0.001, height * 0.8), (0.001, 0, 0), self._sample_plain_material()),
        ]

    def build_screen(self) -> ObjectModel:
        """Return a monitor or a laptop."""
        rng = self._rng
        width, case = rng.uniform(0.25, 0.45), self._sample_plain_material(sample_colour(rng, 0))
        height, stand_height = 0.62 * width, choose_option(rng, (0.0, 0.08))
        image = choose_option(rng, (textures.generate_photo_texture(rng, 128), np.full((2, 2, 3), 28, np.uint8)))
        center_z = stand_height + height / 2
        parts = [
            Solid((width, 0.015, height), (0, 0, center_z), case),
            Solid((width - 0.03, 0.015, height - 0.03), (0, -0.001, center_z), Material(image, 0, 0.6)),
        ]
        if stand_height:
            base = Solid((0.2, 0.15, 0.012), (0, 0, 0), case, self._sample_radii())
            return [*parts, base, Solid((0.05, 0.02, 0.2), (0, 0.02, 0.1), case)]
        keys = Material(textures.generate_tiles_texture(rng, 192))
        base = Solid((width, height, 0.015), (0, -height / 2, 0), case)
        return [*parts, base, Solid((width - 0.03, height / 2, 0.015), (0, -height / 3, 0.001), keys)]

    def build_toy(self) -> ObjectModel:
        """Return an ellipsoid with a tree of attached limbs."""
        rng = self._rng
        materials = [self._sample_organic_material()] * 3 + [self._sample_plain_material(), self._sample_material(0.5)]
        parts = [Solid(rng.uniform(0.045, 0.12, 3), (0, 0, 0), materials[0], BALL)]
        for _ in range(rng.integers(3, 9)):
            parent, rotation = choose_option(rng, parts[:3]), euler_to_matrix("zyz", *rng.uniform(0, 7, 3))
            center = parent.center + parent.rotation @ (rotation[:, 2] * parent.size) * 0.55
            size = np.mean(parent.size) * rng.uniform((0.25, 0.25, 0.5), (0.7, 0.7, 1.1))
            radii = choose_option(rng, (BALL, BALL, BALL, self._sample_radii()))
            parts.append(Solid(size, center, choose_option(rng, materials), radii, rotation=rotation))
        return parts

    def build_drill(self) -> ObjectModel:
        """Return a cordless drill: body, chuck, grip and battery."""
        rng = self._rng
        case, trim = self._sample_material(0.3), self._sample_plain_material(sample_colour(rng, 0.1))
        z_to_x = euler_to_matrix("y", np.pi / 2)
        length, height = rng.uniform(0.09, 0.16), rng.uniform(0.08, 0.13)
        parts = [
            Solid((0.055, 0.05, length), (0.02, 0, height), case, self._sample_radii(), rotation=z_to_x),
            Solid((0.03, 0.03, 0.06), (length / 2 + 0.03, 0, height), trim, (1, 0.9, 0.5), rotation=z_to_x),
            Solid((0.04, 0.032, height), (0, 0, height / 2), choose_option(rng, (case, trim)), CYLINDER),
            Solid(rng.uniform((0.05, 0.04, 0.02), (0.1, 0.07, 0.05)), (0.01, 0, 0), choose_option(rng, (case, trim))),
        ]
        return self._rotate_to_horizontal(parts, 0.5)

    def build_moulded_part(self) -> ObjectModel:
        """Return a uniformly coloured part with bosses and sockets."""
        rng = self._rng
        size, material = rng.uniform((0.04, 0.04, 0.02), (0.13, 0.09, 0.06)), self._sample_plain_material()
        parts = [Solid(size, (0, 0, 0), material, choose_option(rng, (None, CYLINDER)))]
        for _ in range(rng.integers(1, 6)):
            center = size * rng.uniform((-0.35, -0.35, 0.3), (0.35, 0.35, 0.6))
            radii = choose_option(rng, (None, CYLINDER))
            parts.append(Solid(size * rng.uniform(0.2, 0.7, 3), center, material, radii, rng.random() < 0.5))
        return parts

    def _sample_radii(self) -> Radii | None:
        return choose_option(self._rng, (None, CYLINDER, (0.6, 1, 0.6)))

    def _rotate_to_horizontal(self, parts: ObjectModel, probability: float) -> ObjectModel:
        if self._rng.random() < probability:
            return [part.transform(euler_to_matrix("x", -np.pi / 2)) for part in parts]
        return parts

    def _sample_colour(self, saturated_probability: float = 0.5) -> Array:
        if self._rng.random() < self._dominant_colour_probability:
            return self._dominant_colour * self._rng.uniform(0.85, 1.05) * self._rng.normal(1, 0.02, 3)
        return sample_colour(self._rng, saturated_probability)

    def _create_material(self, texture: Array) -> Material:
        return Material(texture, 0, self._rng.beta(1.5, 2), sample_log_uniform(self._rng, 0.001, 0.009))

    def _sample_plain_material(self, colour: Array | None = None) -> Material:
        colour = self._sample_colour() if colour is None else colour
        return self._create_material(textures.generate_plain_texture(self._rng, colour))

    def _sample_organic_material(self) -> Material:
        generate_texture = choose_option(self._rng, (textures.generate_plain_texture, textures.generate_rough_texture))
        return self._create_material(generate_texture(self._rng, self._sample_colour(0.75), 64))

    def _sample_material(self, print_weight: float = 1.0) -> Material:
        if self._rng.random() < print_weight * self._print_probability:
            return self._create_material(
                textures.generate_print_texture(self._rng, background=self._sample_colour(0.75))
            )
        if self._rng.random() < 0.08:
            return self._create_material(textures.generate_wood_texture(self._rng, 96))
        return self._sample_plain_material()


def build_tube(path: Array, widths: Iterable[float], material: Material) -> ObjectModel:
    """Return one solid for each segment of an N x 3 polyline, with N - 1 `widths` in metres."""
    parts = []
    for start, end, width in zip(path, path[1:], widths):
        x, y, z = end - start
        rotation = euler_to_matrix("yz", np.arctan2(np.hypot(x, y), z), np.arctan2(y, x))
        size = width, width, 1.5 * np.linalg.norm(end - start)
        parts.append(Solid(size, (start + end) / 2, replace(material, bevel=0), (0.85, 1, 0.85), rotation=rotation))
    return parts
