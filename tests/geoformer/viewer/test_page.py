import re

import geopandas as gpd
import numpy as np
from playwright.sync_api import expect

import geoformer
from tests.places import at

expect.set_options(timeout=60_000)


def click(page, lon, lat):
    x, y = page.evaluate("([lon, lat]) => Object.values(map.latLngToContainerPoint([lat, lon]))", [lon, lat])
    page.locator(".leaflet-container").first.click(position={"x": x, "y": y})


def choose(page, name, then):
    page.get_by_role("button", name=name).click()
    expect(page.locator("#tools")).to_contain_text(then)


def search(page, text):
    page.get_by_role("heading").click()
    page.keyboard.press("/")
    page.keyboard.type(text)
    with page.expect_response("**/search") as response:
        page.keyboard.press("Enter")
    return response.value.json()


def test_searching_marking_and_downloading(page, shown):
    page.goto(shown.url)
    tools = page.locator("#tools")
    expect(tools).to_contain_text("Type a sentence")
    search(page, f"a glacier {shown.markup}")
    search(page, "a glacier")
    expect(tools).to_contain_text("No match")
    best = search(page, "storage tanks")["hits"]["features"][0]["properties"]
    expect(tools).to_contain_text("of the best")
    page.wait_for_function("() => document.querySelector('.hits img').naturalWidth > 0")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert gpd.read_file(download.value.path())["lon"][0] == best["lon"]

    with page.expect_response("**/search") as response:
        page.get_by_role("button", name="Wrong: hit 1", exact=True).click()
    assert response.value.json()["hits"]["features"][0]["properties"]["score"] < best["score"]
    expect(tools).to_contain_text("0 right, 1 wrong")
    # The map has moved to the new hits, which may lie in another scene.
    page.evaluate("([lon, lat]) => { map.setView([lat, lon], 18, {animate: false}) }", [best["lon"], best["lat"]])
    with page.expect_response("**/search") as response:
        click(page, best["lon"], best["lat"])
    assert response.value.json()["hits"]["features"][0]["properties"]["lon"] == best["lon"]

    page.get_by_role("button", name="Draw an area").click()
    for east, north in ((-3, -2), (3, -2), (0, 3)):
        click(page, best["lon"] + 1e-4 * east, best["lat"] + 5e-5 * north)
    page.get_by_role("button", name="Finish the area").click()
    expect(page.locator(".hits li")).to_have_count(1)


def test_routes_follow_the_slider_one_ways_and_verdicts(page, shown):
    page.goto(shown.url)
    choose(page, "roads.gpkg", "Click two points")
    tools, (west, east) = page.locator("#tools"), at(np.array([0, 400]), 100).tolist()

    def route(start, end, metres):
        click(page, *start)
        click(page, *end)
        expect(tools).to_contain_text(re.compile(f"Route: {metres}" if metres else "No route"))

    route(west, east, "(59|60). m")
    page.get_by_role("slider").fill("0.5")
    expect(tools).to_contain_text(re.compile("Route: (99|1,00). m"))
    route(east, west, None)
    page.get_by_role("slider").fill("0")
    click(page, *at(200, 0).tolist())
    page.get_by_role("button", name="Reject").click()
    expect(tools).to_contain_text("No route")

    original = (shown.folder / "roads.gpkg").read_bytes()
    for name in ("roads-reviewed.gpkg", "roads-reviewed-2.gpkg"):
        page.get_by_role("button", name="Save").click()
        expect(tools).to_contain_text(name)
        page.get_by_role("button", name="Accept").click()
    first, second = (gpd.read_file(shown.folder / f"roads-reviewed{end}.gpkg", layer="edges") for end in ("", "-2"))
    assert len(first) == 5 and not first["inferred"].any() and second["review"].dropna().tolist() == ["accepted"] * 2
    assert gpd.read_file(shown.folder / "roads-reviewed.gpkg", layer="nodes")["street_count"].tolist() == [1, 1, 2, 2]
    assert (shown.folder / "roads.gpkg").read_bytes() == original


def test_legends_the_keyboard_a_narrow_window_and_a_lost_server(page, shown):
    page.set_viewport_size({"width": 380, "height": 700})
    page.goto(shown.url)
    choose(page, "cover.tif", "water")
    choose(page, "regions.geojson", shown.markup)
    page.locator(".leaflet-container").first.focus()
    page.keyboard.press("ArrowRight")
    page.wait_for_timeout(500)
    page.keyboard.press("Enter")
    expect(page.locator("dd")).to_have_text("east")
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    page.route("**/field*", lambda route: route.abort())
    choose(page, "forecast.nc", "does not answer")


def use_weather(page):
    choose(page, "forecast.nc", "+6 h, valid 1996-01-19 00:00")
    expect(page.locator(".caption")).to_have_text(["Forecast", "Truth", "Error"])
    page.get_by_label("Variable").select_option(label="t2m")
    expect(page.locator("#tools")).to_contain_text("t2m (K)")
    page.get_by_role("button", name="Play").click()
    expect(page.locator("#tools output")).to_contain_text("+18 h")
    page.get_by_role("button", name="Pause").click()
    click(page, -100, 40)
    return page.locator("svg.chart").text_content()


def test_an_exported_page_works_alone_and_agrees_with_the_server(page, shown, tmp_path):
    page.goto(shown.url)
    served = use_weather(page)
    exported = geoformer.view(shown.paths, export=tmp_path / "map.html", queries=["storage tanks", shown.markup])
    assert (
        str(shown.folder) not in exported.path.read_text() and str(geoformer.SAMPLES) not in exported.path.read_text()
    )
    page.goto(exported.path.as_uri())
    page.wait_for_function("() => document.querySelector('.hits img')?.naturalWidth > 0")
    page.get_by_role("button", name=shown.markup).click()
    assert use_weather(page) == served
    choose(page, "roads.gpkg", "4 roads")
