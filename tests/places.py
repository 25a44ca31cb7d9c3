"""Made-up towns, people and traffic."""

import numpy as np
import pandas as pd
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

CENTRE = np.array([13.4, 52.5])
DEGREES = 1 / np.array([67_700, 111_200])  # in a metre there
SYNONYMS = [["cafe", "cafes", "咖啡馆"], ["park", "parks"], ["school"], ["factory"], ["airport"], ["water"]]


def at(east, north):
    """Longitudes and latitudes, of metres from the centre."""
    return CENTRE + np.stack(np.broadcast_arrays(east, north), axis=-1) * DEGREES


def write_word_model(folder):
    """A real Model2Vec folder, in which each group of synonyms has a direction of its own."""
    words = ["[UNK]", *(word for group in SYNONYMS for word in group)]
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    rows = [torch.eye(8)[number] for number, group in enumerate(SYNONYMS) for _ in group]
    save_file({"embeddings": torch.stack([torch.zeros(8), *rows])}, folder / "model.safetensors")
    return folder


def town(count=1200):
    """Cafes and schools in the west, factories in the east, over 4 km by 2."""
    random = np.random.default_rng(0)
    east, north = random.uniform(-2000, 2000, count), random.uniform(-1000, 1000, count)
    kinds = np.where(east < 0, random.choice(["cafe", "school"], count), "factory")
    lon, lat = at(east, north).T
    return pd.DataFrame(
        {"name": [f"No. {number}" for number in range(count)], "category": kinds, "lon": lon, "lat": lat}
    )


def checkins(users=30, days=20, venues=40):
    """Each user goes round three venues of their own every day."""
    random = np.random.default_rng(0)
    rounds = np.array([random.choice(venues, 3, replace=False) for _ in range(users)])
    rows = pd.MultiIndex.from_product([range(users), range(days), range(3)], names=["user_id", "day", "stop"]).to_frame(
        index=False
    )
    rows["venue_id"] = rounds[rows["user_id"], rows["stop"]]
    rows["time"] = pd.Timestamp("2020-03-02 08:00") + pd.to_timedelta(48 * rows["day"] + 4 * rows["stop"], unit="h")
    rows[["lon", "lat"]] = at(*random.uniform(-3000, 3000, (2, venues)))[rows["venue_id"]]
    return rows.drop(columns=["day", "stop"])


def trips(count=120, points=20):
    """Along four parallel roads at 10 m/s, one starting every ten minutes."""
    trip, step = np.divmod(np.arange(count * points), points)
    lon, lat = (at(150.0 * step, 1000.0 * (trip % 4)) + np.random.default_rng(0).normal(0, 1e-4, (len(trip), 2))).T
    time = pd.Timestamp("2020-03-02") + pd.to_timedelta(600 * trip + 15 * step, unit="s")
    return pd.DataFrame({"trip_id": trip, "time": time, "lon": lon, "lat": lat})


def speeds(days=6, sensors=6):
    """Half-hourly, with a jam each day at a time of each sensor's own; and where the sensors are."""
    times = pd.date_range("2020-03-02", periods=48 * days, freq="30min", name="time")
    hours = (times.hour + times.minute / 60).to_numpy()[:, None]
    values = 60 - 30 * np.exp(-((hours - 6 - 2 * np.arange(sensors)) ** 2) / 2)
    values += np.random.default_rng(0).normal(0, 1, values.shape)
    names = [f"S-{number}" for number in range(sensors)]
    lon, lat = at(1000.0 * np.arange(sensors), 0).T
    return pd.DataFrame(values.round(2), times, names), pd.DataFrame({"sensor_id": names, "lon": lon, "lat": lat})
