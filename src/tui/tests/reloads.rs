//! Inputs that change while the browser is open.

use super::browser::{Browser, setup};
use super::*;

#[test]
fn a_reload_keeps_filter_and_selection() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("build.hipfb");
    std::fs::copy(BUNDLE, &path).unwrap();
    let mut browser = Browser::open(setup(&[path.to_str().unwrap()]), 100, 30);
    browser.write("/gfx942").press("enter").click("fir_filter");
    std::fs::write(&path, std::fs::read("fixtures/bundle-next.hipfb").unwrap()).unwrap();
    browser
        .press("r")
        .shows("14 kernels")
        .shows("/ gfx942")
        .selects("fir_filter");
}

#[test]
fn a_rebuild_keeps_tab_processor_and_place_and_says_what_changed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("build.hipfb");
    std::fs::copy("fixtures/bundle-next.hipfb", &path).unwrap();
    let mut browser = Browser::open(setup(&[path.to_str().unwrap()]), 100, 30);
    browser
        .write("/attention")
        .press("enter S")
        .shows("Spill 1 of");
    let caption = browser.app.viewer.document.caption.clone();
    let cursor = browser.app.viewer.cursor();
    let spills = browser
        .app
        .answer
        .lead(browser.app.selected().unwrap())
        .unwrap()
        .spills()
        .unwrap();
    std::fs::copy(BUNDLE, &path).unwrap();
    browser
        .press("r")
        .hears(&format!("spills {spills} → 0, "))
        .shows("regs ")
        .shows(" instructions · ");
    assert_eq!(
        browser.app.viewer.document.caption.split(',').next(),
        caption.split(',').next()
    );
    assert_eq!(browser.app.viewer.cursor(), cursor);
    browser
        .look_at_the_disk()
        .shows(&format!("spills {spills} → 0, "));
    browser.press("5").shows("Diff").shows("attention");
    std::fs::copy("fixtures/bundle-next.hipfb", &path).unwrap();
    browser.look_at_the_disk().shows("changed on disk");
}

#[test]
fn a_reload_names_lost_processors_and_a_build_that_is_gone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("build.so");
    std::fs::copy("fixtures/cases/inside/nest-gfx942.hsaco", &path).unwrap();
    let mut browser = Browser::open(setup(&[path.to_str().unwrap()]), 100, 30);
    let builds = [
        (
            std::fs::read("fixtures/cases/inside/nest-sm_80.cubin").unwrap(),
            "lost gfx942; gained sm_80",
        ),
        (Vec::new(), "no GPU code is left"),
    ];
    for (bytes, news) in builds {
        std::fs::write(&path, bytes).unwrap();
        browser.press("r").hears(news);
    }
}

#[test]
fn the_older_code_outlives_the_notice_of_a_rebuild() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("build.hipfb");
    std::fs::copy("fixtures/bundle-next.hipfb", &path).unwrap();
    let mut browser = Browser::open(setup(&[path.to_str().unwrap()]), 100, 30);
    browser
        .write("/attention")
        .press("enter S")
        .shows("Spill 1 of");
    let older = browser
        .app
        .answer
        .lead(browser.app.selected().unwrap())
        .unwrap()
        .object
        .clone();
    std::fs::copy(BUNDLE, &path).unwrap();
    browser.look_at_the_disk().shows("changed on disk");
    assert!(older.program().is_ok());
}
