//! Colours. They are the terminal's own sixteen, so they suit its background, and none is the only signal.

use ratatui::style::{Color, Style};
use serde::Deserialize;

use crate::query::Tone;

/// The `[theme]` table of the config file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Colours {
    /// Yellow and cyan are hard to read on white.
    light: Option<bool>,
    accent: Option<Colour>,
    selection: Option<Colour>,
    selection_text: Option<Colour>,
    good: Option<Colour>,
    warning: Option<Colour>,
    error: Option<Colour>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Colour(Color);

impl TryFrom<String> for Colour {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse().map(Self).map_err(|_| {
            format!("`{name}` is no colour: write a name such as \"cyan\", \"#5fafd7\" or \"208\"")
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Theme {
    pub accent: Style,
    pub heading: Style,
    pub dim: Style,
    pub selected: Style,
    pub found: Style,
    pub good: Style,
    pub warning: Style,
    pub error: Style,
    pub keyword: Style,
    pub number: Style,
}

impl Theme {
    pub fn tone(&self, tone: Tone) -> Style {
        match tone {
            Tone::Plain => Style::new(),
            Tone::Faint => self.dim,
            Tone::Good => self.good,
            Tone::Notice => self.accent,
            Tone::Warning => self.warning,
            Tone::Error => self.error,
        }
    }
    pub fn new(colours: &Colours, has_colour: bool) -> Self {
        let plain = Style::new();
        let is_light = colours.light.unwrap_or_else(terminal_is_light);
        let ink = Ink { has_colour };
        let selected = if has_colour {
            let paper = colours
                .selection
                .map_or(Color::Blue, |Colour(colour)| colour);
            ink.style(colours.selection_text, Color::White).bg(paper)
        } else {
            plain.reversed()
        };
        let warning = ink.style(
            colours.warning,
            if is_light {
                Color::Magenta
            } else {
                Color::Yellow
            },
        );
        Self {
            accent: ink.style(
                colours.accent,
                if is_light { Color::Blue } else { Color::Cyan },
            ),
            heading: plain.bold(),
            dim: plain.dim(),
            selected: selected.not_dim(),
            found: warning.bold().underlined(),
            good: ink.style(colours.good, Color::Green),
            warning,
            error: ink.style(colours.error, Color::Red).bold(),
            keyword: ink.style(None, Color::Magenta),
            number: ink.style(None, if is_light { Color::Red } else { Color::Yellow }),
        }
    }
}

#[derive(Clone, Copy)]
struct Ink {
    has_colour: bool,
}

impl Ink {
    fn style(self, chosen: Option<Colour>, usual: Color) -> Style {
        if !self.has_colour {
            return Style::new();
        }
        Style::new().fg(chosen.map_or(usual, |Colour(colour)| colour))
    }
}

/// Some terminals say "foreground;background".
fn terminal_is_light() -> bool {
    std::env::var("COLORFGBG").is_ok_and(|pair| pair.ends_with(";15") || pair.ends_with(";7"))
}
