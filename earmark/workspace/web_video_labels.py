"""The 78 labels of Badlani et al. (2018), each spelled as its dataset's reader gives it."""


def scene_label(scene: str, event: str) -> str:
    """TUT has "people walking" in two scenes, so its labels name the scene too."""
    return f"{scene}: {event}".replace("_", " ")


def _scene_labels(scene: str, events: str) -> dict[str, str]:
    return {scene_label(scene, event): event for event in events.split(", ")}


_ESC50 = """
    dog rooster pig cow frog cat hen insects sheep crow
    rain sea_waves crackling_fire crickets chirping_birds
    water_drops wind pouring_water toilet_flush thunderstorm
    crying_baby sneezing clapping breathing coughing
    footsteps laughing brushing_teeth snoring drinking_sipping
    door_wood_knock mouse_click keyboard_typing door_wood_creaks can_opening
    washing_machine vacuum_cleaner clock_alarm clock_tick glass_breaking
    helicopter chainsaw siren car_horn engine train church_bells airplane fireworks hand_saw
"""
_URBANSOUND8K = """
    air_conditioner car_horn children_playing dog_bark drilling
    engine_idling gun_shot jackhammer siren street_music
"""
_TUT2016 = _scene_labels(
    "home",
    "(object) rustling, (object) snapping, cupboard, cutlery, dishes, drawer, glass jingling, "
    "object impact, people walking, washing dishes, water tap running",
) | _scene_labels(
    "residential area",
    "(object) banging, bird singing, car passing by, children shouting, people speaking, "
    "people walking, wind blowing",
)

BY_DATASET = {
    "esc": tuple(_ESC50.split()),
    "urbansound8k": tuple(_URBANSOUND8K.split()),
    "tut2016": tuple(_TUT2016),
}
LABELS = tuple(dict.fromkeys(label for labels in BY_DATASET.values() for label in labels))
"""76, because ESC-50 and UrbanSound8K both have `siren` and `car_horn`."""
TUT_EVENTS = _TUT2016 | _scene_labels(
    "street", "brakes squeaking, car, children, large vehicle, people speaking, people walking"
)
"""The event name of each TUT label, including the 2017 edition's, which has the same reader."""
