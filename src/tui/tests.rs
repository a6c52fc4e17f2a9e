//! The browser without a terminal: real workers, a test backend, and whole frames compared with snapshots.

mod agreement;
mod browser;
mod reloads;

use browser::{Browser, key, mouse, setup};

use crossterm::event::{Event as Input, KeyEvent, KeyModifiers, MouseButton, MouseEventKind};
use ratatui::style::Color;

use super::state::Effect;
use super::{Event, Setup};
use crate::analysis::diff::Source;

const BUNDLE: &str = "fixtures/bundle.hipfb";
const FATBIN: &str = "fixtures/kernels.fatbin";
const NEST: &str = "fixtures/cases/inside/nest-gfx942.hsaco";

fn comparing() -> Setup {
    let older = (
        BUNDLE.to_owned(),
        Source::Input(crate::load::Input::path(BUNDLE)),
    );
    Setup {
        against: Some(older),
        ..setup(&["fixtures/bundle-next.hipfb"])
    }
}

fn alt_gr(c: char) -> Input {
    let modifiers = KeyModifiers::CONTROL | KeyModifiers::ALT;
    Input::Key(KeyEvent::new(crossterm::event::KeyCode::Char(c), modifiers))
}

#[test]
fn frames() {
    for (name, setup, (width, height), keys) in [
        ("bundle_80x24", setup(&[BUNDLE]), (80, 24), "g"),
        (
            "bundle_160x45",
            setup(&[BUNDLE]),
            (160, 45),
            "/ f i r enter",
        ),
        ("parameters", setup(&[BUNDLE]), (100, 30), "/ f i r enter >"),
        ("objects", setup(&[FATBIN]), (120, 36), "o"),
        ("source", setup(&[FATBIN]), (100, 30), "> > > enter"),
        ("targets", setup(&[BUNDLE, FATBIN]), (80, 24), "g"),
        ("size", setup(&[FATBIN]), (80, 24), "3"),
        ("findings", setup(&[BUNDLE]), (80, 24), "4"),
        ("diff", comparing(), (100, 30), "g"),
        ("spill_80x24", setup(&[NEST]), (80, 24), "S"),
        ("spill_140x36", setup(&[NEST]), (140, 36), "S"),
        (
            "compare",
            setup(&[BUNDLE]),
            (100, 45),
            "/ s a x p y enter = 9 4 2 enter",
        ),
        (
            "triton",
            setup(&["fixtures/cases/triton/matmul-cache"]),
            (120, 36),
            "1 right down v v",
        ),
        ("target_picker", setup(&[BUNDLE]), (80, 24), "t g f x 9"),
    ] {
        insta::assert_snapshot!(
            name,
            Browser::open(setup, width, height).press(keys).screen()
        );
    }
}

#[test]
fn a_half_typed_processor_keeps_the_last_result_and_esc_restores_the_filter() {
    let mut browser = Browser::open(setup(&[BUNDLE]), 100, 30);
    browser
        .write("/gemm gfx9-")
        .shows("Kernels · 5 of 13")
        .shows("Tab  gfx9-4-generic");
    browser.press("tab enter").shows("/ gemm gfx9-4-generic");
    browser
        .write("/regs>x")
        .shows("needs a number")
        .shows("Kernels · 5 of 13");
    browser
        .press("esc")
        .shows("/ gemm gfx9-4-generic ")
        .press("esc")
        .shows("Kernels · 13");
    browser.press("/ up").shows("Kernels · 5 of 13");
}

#[test]
fn an_empty_table_says_what_is_there() {
    let mut browser = Browser::open(setup(&[BUNDLE]), 200, 30);
    browser
        .write("/gfx1031")
        .press("enter")
        .shows("No kernel matches gfx1031; this file has gfx90a, gfx942");
}

#[test]
fn the_cursor_stays_on_its_kernel_through_processors() {
    let mut browser = Browser::open(setup(&[BUNDLE]), 100, 30);
    browser
        .click("<float, Max, 256>")
        .press("]")
        .shows("/ gfx90a")
        .selects("<float, Max, 256>");
    browser
        .press("[ [")
        .shows("/ gfx1201")
        .selects("<float, Max, 256>");
    browser
        .write("tall")
        .press("enter")
        .selects("<float, Max, 256>");
    assert_eq!(browser.app.question.query, "");
}

#[test]
fn keys_typed_ahead_act_on_the_answer_that_they_were_meant_for() {
    let mut browser = Browser::open(setup(&[BUNDLE]), 100, 30);
    for name in "/ f i r enter Y s y m enter".split(' ') {
        browser.app.handle(Event::Input(key(name)));
    }
    browser.settle();
    assert!(browser.copied().contains("fir_filter"));
}

#[test]
fn copies_are_whole() {
    let mut browser = Browser::open(setup(&[BUNDLE]), 40, 12);
    let facts = browser.write("/attention").press("enter y").copied();
    assert!(
        facts.starts_with("nn::attention(float const*, float const*, float const*, float*, int)\n"),
        "{facts}"
    );
    assert!(
        ["gfx90a", "gfx9-4-generic", "gfx1201", "offset"]
            .iter()
            .all(|word| facts.contains(word)),
        "{facts}"
    );
    assert_eq!(
        browser.write("Ycomm").press("enter").copied(),
        "gpubrowse kernels --group kernel fixtures/bundle.hipfb -f attention"
    );

    let marked = browser
        .press("esc")
        .write("/<int,")
        .press("enter space")
        .press("Y n a enter")
        .copied();
    assert_eq!(
        marked,
        "void block_reduce<int, Max, 64>(int const*, int*, unsigned int, int)"
    );
}

#[test]
fn findings_objects_and_sizes_lead_to_their_kernels_and_back() {
    let mut browser = Browser::open(setup(&[BUNDLE]), 120, 36);
    browser
        .press("4 enter")
        .selects("fir_filter")
        .press("esc")
        .shows("Findings ·");
    browser
        .press("o down enter")
        .shows("/ id=0.0.1")
        .shows("Kernels · 13")
        .press("esc")
        .shows("Code objects · 6");
    browser
        .press("3 enter")
        .shows("[template]")
        .press("enter")
        .shows("[kernel]")
        .press("esc esc")
        .shows("[processor]");
}

#[test]
fn targets_lead_from_packages_to_gpus_to_the_kernels_that_load() {
    let mut browser = Browser::open(setup(&[BUNDLE, FATBIN]), 80, 24);
    browser
        .shows("Targets · 2 packages")
        .click("kernels.fatbin  ")
        .press("enter")
        .shows("RTX 40  sm_89      native");
    browser
        .click("RTX 40")
        .press("enter")
        .shows("native on RTX 40: loads 13 kernels from sm_80");
    browser.press("esc esc").shows("Targets · 2 packages");
}

#[test]
fn entries_narrow_the_table() {
    let mut browser = Browser::open(setup(&[BUNDLE, FATBIN]), 120, 36);
    browser
        .press("1")
        .click("▸ bundle.hipfb")
        .shows("in bundle.hipfb")
        .shows("On gfx1030");
    assert!(!browser.screen().contains("sm_80"));
    browser
        .press("down")
        .shows("in kernels.fatbin")
        .shows("sm_80");
}

#[test]
fn sorting_puts_the_worst_first_and_again_reverses() {
    let mut browser = Browser::open(setup(&[BUNDLE]), 120, 36);
    browser
        .click("spills")
        .selects("fir_filter")
        .shows("spills ▼");
    browser
        .write("sspills")
        .press("enter")
        .shows("spills ▲")
        .selects("attention");
    browser.write("cwave").press("enter esc").shows("wave  ");
}

#[test]
fn the_block_size_changes_occupancy_as_it_is_typed() {
    let mut browser = Browser::open(setup(&["fixtures/cases/nvidia/occupancy.fatbin"]), 120, 36);
    // The values are those of cuda_occupancy.h.
    browser
        .write("/sm_86 shared_20480")
        .press("enter")
        .write("b128")
        .shows("16/48");
    browser
        .shows("1,024 fewer")
        .press("ctrl-u")
        .write("1024")
        .shows("32/48");
}

#[test]
fn source_opens_at_the_kernel_and_can_be_searched() {
    let mut browser = Browser::open(setup(&["fixtures/cases/nvidia/plain.fatbin"]), 100, 30);
    browser
        .write("/saxpy sm_80")
        .press("enter > > > tab")
        .shows(".visible .entry saxpy(")
        .shows("the same fatbin has it");
    let copied = browser.press("y").copied();
    assert!(
        copied.starts_with(".visible .entry saxpy(")
            && copied.ends_with("}\n")
            && !copied.contains("reverse")
    );
    browser
        .press("v")
        .write("/bar.sync")
        .press("enter")
        .shows("bar.sync");
    assert!(
        browser
            .terminal
            .backend()
            .buffer()
            .content
            .iter()
            .any(|cell| cell.symbol() == "b" && cell.fg == Color::Yellow)
    );
}

#[test]
fn a_pasted_name_finds_its_kernel() {
    let mut browser = Browser::open(setup(&[BUNDLE]), 100, 30);
    browser.send(Input::Paste(
        "void block_reduce<float, Sum, (int)256>(const T1 *, T1 *, int)\n".to_owned(),
    ));
    browser
        .shows("Kernels · 1 of 13")
        .selects("<float, Sum, 256>")
        .press("ctrl-u");
    let symbol = browser.app.answer.table.rows[0]
        .name()
        .unwrap()
        .stored()
        .to_owned();
    browser
        .send(Input::Paste(format!(
            "Invalid __global__ read in {symbol}+0x70"
        )))
        .shows("Kernels · 1 of 13");
}

#[test]
fn ascii_and_no_colour_hold_for_every_view() {
    let mut browser = Browser::open(
        Setup {
            ascii: true,
            colour: false,
            ..comparing()
        },
        120,
        36,
    );
    for keys in [
        "5", "1", ">", ">", ">", "2", "3", "4", "?", "esc t", "esc /",
    ] {
        browser.press(keys);
        assert!(browser.screen().is_ascii(), "{}", browser.screen());
        assert!(
            browser
                .terminal
                .backend()
                .buffer()
                .content
                .iter()
                .all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset))
        );
    }
}

#[test]
fn the_targets_of_a_filter_by_gpu_are_that_gpu_alone() {
    let mut browser = Browser::open(setup(&[FATBIN]), 100, 30);
    browser
        .write("/gpu=H100")
        .press("enter 2")
        .shows("H100  sm_90      native");
    assert!(!browser.screen().contains("A100"), "{}", browser.screen());
}

#[test]
fn the_first_bracket_leaves_the_processor_that_is_shown() {
    let mut browser = Browser::open(setup(&[BUNDLE]), 100, 30);
    browser
        .write("/saxpy")
        .press("enter <")
        .shows("gfx1030, 1 of")
        .press("]")
        .shows("/ gfx11");
}

#[test]
fn calls_and_branches_are_followed_and_esc_comes_back() {
    let mut browser = Browser::open(setup(&["fixtures/cases/inside/kinds-gfx942.hsaco"]), 80, 24);
    browser
        .write("/calls~helper")
        .press("enter")
        .shows("Kernels · 1 of 6")
        .press("P");
    browser
        .write(r"/s_swap\w+")
        .press("enter")
        .shows("hit 1 of 1")
        .press("enter")
        .shows("› helper(float)");
    browser
        .shows("s_setpc_b64")
        .press("esc")
        .shows("s_swappc_b64 calls a function");

    let mut browser = Browser::open(setup(&[NEST]), 80, 24);
    let head = browser.press("L").shows("Loop 1 of 2").app.viewer.cursor();
    let branch = browser
        .write("/s_cbranch")
        .press("enter")
        .app
        .viewer
        .cursor();
    assert_eq!(browser.press("enter").app.viewer.cursor(), head);
    assert_eq!(browser.press("esc").app.viewer.cursor(), branch);
    browser
        .write("/v[4:5]")
        .press("enter")
        .shows("hit ")
        .press("x")
        .shows("// ");
}

#[test]
fn two_marked_kernels_are_compared() {
    let mut browser = Browser::open(
        setup(&["fixtures/cases/inside/kinds-gfx942.hsaco"]),
        100,
        45,
    );
    browser
        .write("/narrow,wide")
        .press("enter space space =")
        .shows("Compare");
    let screen = browser.screen();
    assert!(
        screen.lines().any(|line| line.contains("global_load_dword ") && line.contains("global_load_dwordx4")),
        "{screen}"
    );
    browser.press("esc").shows("2 marked");
}

/// No waiting between keys, so that they also fall while the inputs are loading.
#[test]
fn any_keys_at_any_size_are_safe() {
    // Not `e`, which writes files.
    const KEYS: &str = "up down left right pageup pagedown home end enter enter enter esc esc tab backtab space backspace \
                        1 2 3 4 5 / / t s c o z b y Y n N S S P L v m r ? [ ] < > > g x , ! = \" é 日 ctrl-u ctrl-w ctrl-m";
    let keys: Vec<_> = KEYS.split_whitespace().collect();
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let setup = [
            setup(&[BUNDLE, FATBIN]),
            setup(&["fixtures/cases"]),
            comparing(),
            setup(&["Cargo.toml"]),
        ];
        let mut browser = Browser::start(setup[seed as usize % 4].clone(), 20, 5);
        for step in 0..400 {
            let area = browser.terminal.backend().buffer().area;
            let column = random.u16(..=area.width);
            let row = random.u16(..=area.height);
            let input = match random.u8(..20) {
                0 => {
                    let most = [(4, 4), (30, 14), (200, 60)][random.usize(..3)];
                    browser
                        .terminal
                        .backend_mut()
                        .resize(random.u16(1..most.0), random.u16(1..most.1));
                    Input::Resize(0, 0)
                }
                1 | 2 => mouse(MouseEventKind::Down(MouseButton::Left), column, row),
                3 => mouse(MouseEventKind::ScrollDown, column, row),
                _ => key(keys[random.usize(..keys.len())]),
            };
            browser.app.handle(Event::Input(input));
            for event in browser.events.try_iter() {
                browser.app.handle(event);
            }
            browser.app.tick();
            if step > 40 && step % 3 == 0 {
                browser.settle()
            } else {
                browser.draw()
            }
            assert!(
                !browser
                    .screen()
                    .contains(|c: char| c != '\n' && c.is_control())
            );
        }
        browser.app.handle(Event::Input(key("ctrl-c")));
        assert!(
            matches!(browser.app.effects.last(), Some(Effect::Quit { .. })),
            "seed {seed}"
        );
    }
}

#[test]
fn a_character_made_with_alt_gr_is_that_character() {
    let mut plain = Browser::open(setup(&[BUNDLE]), 80, 24);
    let mut german = Browser::open(setup(&[BUNDLE]), 80, 24);
    let before = plain.screen();
    assert_eq!(german.send(alt_gr(']')).screen(), plain.press("]").screen());
    assert_ne!(german.screen(), before);
    german
        .press("esc /")
        .write("file")
        .send(alt_gr('~'))
        .write("bundle")
        .shows("file~bundle");
}

#[test]
fn no_line_of_the_help_is_cut_at_80_columns() {
    let mut browser = Browser::open(setup(&[BUNDLE]), 80, 70);
    browser.press("?");
    let longest = super::keys::BINDINGS
        .iter()
        .map(|binding| binding.help)
        .max_by_key(|help| help.len());
    for help in longest
        .into_iter()
        .chain(super::pane::overlay::FILTER_HELP.map(|(_, help)| help))
    {
        browser.shows(help);
    }
}

#[test]
fn help_offers_only_the_keys_that_apply() {
    let mut browser = Browser::open(setup(&[BUNDLE]), 80, 70);
    assert!(!browser.press("?").screen().contains("$EDITOR"));
}
