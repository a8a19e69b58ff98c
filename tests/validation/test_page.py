import shutil

import numpy as np
import pytest

import graphlift
from tests.models import onnx_text

MARKUP = '<img src=x onerror="document.title=1"></script><b>$rows'


def named_with_markup(middle):
    model = onnx_text("(float[1,4] x) => (float[1,4] y)", f"a = Tanh(x) b = {middle}(a) y = Exp(b)")
    _, second, third = model.graph.node
    second.name = second.output[0] = third.input[0] = MARKUP
    return model


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_page_in_a_browser(tmp_path):
    from playwright.sync_api import sync_playwright

    feeds = {"x": np.float32([[0.3, -1.2, 0.7, 2.1]])}
    report = graphlift.validate(named_with_markup("Neg"), feeds, converted=named_with_markup("Abs"))
    report.save_html(path := tmp_path / "report.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.goto(path.as_uri())
        names = page.locator("#tensors tbody code")
        assert names.all_inner_texts() == ["a", MARKUP, "y"]
        assert page.locator("img, b").count() == 0
        assert page.locator("h1").inner_text().startswith("DIFFER")
        assert page.locator("circle").count() == 3 and page.locator("circle.fail").count() == 1
        assert page.locator("#worst tbody tr").count() == 3
        page.get_by_role("button", name="isolated").click()
        assert names.first.inner_text() == MARKUP
        page.get_by_role("button", name="isolated").click()
        assert names.last.inner_text() == MARKUP
        assert (page.title(), requests, errors) == ("graphlift: differ", [path.as_uri()], [])
