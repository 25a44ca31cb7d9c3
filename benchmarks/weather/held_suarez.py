"""A simulated atmosphere: the dry Held-Suarez test at T21 with 13 levels, from the `dinosaur` package.

python -m benchmarks.weather.held_suarez OUTPUT.nc
"""

import sys
from typing import Any

import jax
import numpy as np
import xarray as xr
from dinosaur import coordinate_systems, held_suarez, primitive_equations, scales, sigma_coordinates
from dinosaur import primitive_equations_states as states
from dinosaur import spherical_harmonic as harmonic
from dinosaur import time_integration as stepping

LEVELS = np.array([50, 100, 150, 200, 250, 300, 400, 500, 600, 700, 850, 925, 1000])
_SPIN_UP_DAYS, _FIRST, _END = 150, "2001-01-01", "2002-05-01"
_MINUTES = 30
_UNITS = {"z": "m**2/s**2", "t": "K", "u": "m/s", "v": "m/s", "msl": "Pa"}


def simulate() -> xr.Dataset:
    """Six-hourly fields on pressure levels. The dates are made up, and there is no season, day or night."""
    grid, sigma = harmonic.Grid.T21(), sigma_coordinates.SigmaCoordinates.equidistant(len(LEVELS))
    coords, specs = (
        coordinate_systems.CoordinateSystem(grid, sigma),
        primitive_equations.PrimitiveEquationsSpecs.from_si(),
    )
    start, features = states.isothermal_rest_atmosphere(coords, specs, p1=5e3 * scales.units.pascal)
    reference, flat = features["ref_temperatures"], features["orography"]
    equations = stepping.compose_equations([
        primitive_equations.PrimitiveEquationsSigma(reference, grid.to_modal(flat), coords, specs),
        held_suarez.HeldSuarezForcingSigma(coords, specs, reference),
    ])  # fmt: skip
    step = specs.nondimensionalize(_MINUTES * scales.units.minute)
    damping = stepping.exponential_step_filter(grid, step, tau=0.0087504, order=1.5, cutoff=0.8)
    one_step = stepping.step_with_filters(stepping.imex_rk_sil3(equations, step), [damping])
    six_hours = jax.jit(stepping.repeated(one_step, 360 // _MINUTES))

    @jax.jit
    def fields(state: Any) -> dict[str, Any]:
        pressure = jax.numpy.exp(grid.to_nodal(state.log_surface_pressure))[0]
        temperature = grid.to_nodal(state.temperature_variation) + reference[:, None, None]
        height = primitive_equations.get_geopotential_on_sigma(
            temperature, nodal_orography=flat, sigma=sigma, gravity_acceleration=specs.g, ideal_gas_constant=specs.R
        )
        u, v = harmonic.vor_div_to_uv_nodal(grid, state.vorticity, state.divergence)
        # Linear in the logarithm of pressure, also beyond the first and last layer.
        knots, wanted = np.log(sigma.centers), jax.numpy.log(hectopascal * LEVELS[:, None, None] / pressure)
        above = jax.numpy.clip(jax.numpy.searchsorted(knots, wanted) - 1, 0, len(knots) - 2)
        share = (wanted - jax.numpy.take(knots, above)) / jax.numpy.take(np.diff(knots), above)
        return {"msl": pressure} | {
            name: jax.numpy.take_along_axis(each, above, 0) * (1 - share)
            + jax.numpy.take_along_axis(each, above + 1, 0) * share
            for name, each in (("z", height), ("t", temperature), ("u", u), ("v", v))
        }

    hectopascal = specs.nondimensionalize(100 * scales.units.pascal)
    times, state, saved = np.arange(_FIRST, _END, 6, dtype="datetime64[h]"), start(jax.random.PRNGKey(0)), []
    for number in range(-4 * _SPIN_UP_DAYS, len(times)):
        state = six_hours(state)
        if number >= 0:
            saved.append(jax.device_get(fields(state)))
    variables = {}
    for name, units in _UNITS.items():
        values = specs.dimensionalize(np.stack([each[name] for each in saved]), scales.units(units)).magnitude
        dims = ("time", "level")[: values.ndim - 2]
        variables[name] = ((*dims, "latitude", "longitude"), values.swapaxes(-1, -2).astype("f4"), {"units": units})
    longitudes, sines = grid.nodal_axes
    axes = {"latitude": np.degrees(np.arcsin(sines)), "longitude": np.degrees(longitudes)}
    axes |= {"time": times.astype("datetime64[s]"), "level": ("level", LEVELS, {"units": "hPa"})}
    return xr.Dataset(variables, axes, {"title": "Simulated Held-Suarez atmosphere; not observed weather"})


if __name__ == "__main__":
    simulate().to_netcdf(sys.argv[1])
