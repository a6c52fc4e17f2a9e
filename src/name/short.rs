//! Short names that still tell kernels apart.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::Name;
use super::syntax::{Node, items, without_namespaces};

/// Argument lists up to this length are shown whole.
const SHORT_ENOUGH: usize = 28;

/// Short names for distinct templates: the last part of each, with namespaces only where two would read the same.
pub(crate) fn templates<'a>(templates: &[&'a str]) -> Vec<&'a str> {
    let last_parts = |template: &'a str, parts: usize| {
        template
            .rmatch_indices("::")
            .nth(parts - 1)
            .map_or(template, |(at, _)| &template[at + 2..])
    };
    let mut short: Vec<_> = templates
        .iter()
        .map(|template| last_parts(template, 1))
        .collect();
    for parts in [2, 3, usize::MAX] {
        let repeated = repeats(short.iter().copied());
        for (short, template) in short
            .iter_mut()
            .zip(templates)
            .filter(|(short, _)| repeated.contains(**short))
        {
            *short = last_parts(template, parts);
        }
    }
    short
}

fn repeats<T: Hash + Eq + Clone>(values: impl Iterator<Item = T>) -> HashSet<T> {
    let mut seen = HashSet::new();
    values.filter(|value| !seen.insert(value.clone())).collect()
}

/// For distinct kernels of one template, what to write after its name so that no two read the same.
pub(crate) fn arguments(names: &[&Name]) -> Vec<String> {
    if let [name] = names
        && name.signature().parameters.is_none()
    {
        return vec![String::new()];
    }
    let signatures: Vec<_> = names.iter().map(|name| name.signature()).collect();
    let nodes: Vec<_> = signatures
        .iter()
        .map(|signature| Node::parse(signature.name))
        .collect();
    let whole = |node: &Node| {
        node.arguments
            .iter()
            .map(|argument| without_namespaces(argument.text))
            .collect::<Vec<_>>()
    };
    let mut teller = Teller {
        class: vec![0; names.len()],
        classes: 1,
    };
    let lists = if names.len() == 1
        || nodes
            .iter()
            .all(|node| whole(node).join(", ").len() <= SHORT_ENOUGH)
    {
        teller.refine(&nodes.iter().enumerate().collect::<Vec<_>>(), whole);
        nodes.iter().map(whole).collect()
    } else {
        without_echoes(teller.arguments(&nodes.iter().enumerate().collect::<Vec<_>>()))
    };
    let bracketed =
        |(list, node): (Vec<String>, &Node)| match (list.is_empty(), node.arguments.is_empty()) {
            (_, true) => String::new(),
            (true, false) => "<…>".to_owned(),
            (false, false) => format!("<{}>", list.join(", ")),
        };
    let mut labels: Vec<String> = lists.into_iter().zip(&nodes).map(bracketed).collect();

    // Overloads differ in their parameters alone.
    let alike = repeats(teller.class.iter().copied());
    let parameters = |index: usize| {
        items(signatures[index].parameters.unwrap_or_default())
            .into_iter()
            .map(Node::parse)
            .collect()
    };
    let overloads: Vec<_> = (0..names.len())
        .filter(|&index| alike.contains(&teller.class[index]))
        .map(|index| {
            (
                index,
                Node {
                    text: "",
                    head: "",
                    tail: String::new(),
                    arguments: parameters(index),
                },
            )
        })
        .collect();
    let lists = teller.arguments(
        &overloads
            .iter()
            .map(|(index, node)| (*index, node))
            .collect::<Vec<_>>(),
    );
    for ((index, _), list) in overloads
        .iter()
        .zip(lists)
        .filter(|(_, list)| !list.is_empty())
    {
        labels[*index] += &format!("({})", list.join(", "));
    }

    // Anonymous namespaces and lambdas can differ in the stored name alone.
    let mut seen = HashMap::new();
    for label in &mut labels {
        let count = *seen
            .entry(label.clone())
            .and_modify(|count| *count += 1)
            .or_insert(1);
        if count > 1 {
            *label += &format!(" #{count}");
        }
    }
    labels
}

/// `float, float*, float, Max` as `float, Max`, wherever that still reads like no other list.
fn without_echoes(lists: Vec<Vec<String>>) -> Vec<Vec<String>> {
    let terse = |list: &Vec<String>| {
        let mut said = HashSet::new();
        let is_news = |part: &&String| {
            let is_type = part.starts_with(|c: char| c.is_alphabetic() || c == '_')
                && !matches!(part.as_str(), "true" | "false");
            let base = part.trim_end_matches('*');
            let is_new = !is_type || !said.contains(base);
            said.extend([
                base.to_owned(),
                base.split('<').next().unwrap_or(base).to_owned(),
            ]);
            is_new
        };
        // HIP and CUDA both have `uchar`, `ushort`, `uint` and `ulong`.
        list.iter()
            .filter(is_news)
            .map(|part| part.replace("unsigned ", "u"))
            .collect::<Vec<_>>()
    };
    let terse: Vec<_> = lists.iter().map(terse).collect();
    let ambiguous = repeats(terse.iter());
    terse
        .iter()
        .zip(lists)
        .map(|(terse, whole)| {
            if ambiguous.contains(terse) {
                whole
            } else {
                terse.clone()
            }
        })
        .collect()
}

/// Short names for any distinct kernels, in their order.
pub(crate) fn labels(names: &[&Name]) -> Vec<String> {
    let mut by_template: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, name) in names.iter().enumerate() {
        by_template.entry(name.template()).or_default().push(index);
    }
    let (full, members): (Vec<_>, Vec<_>) = by_template.into_iter().unzip();
    let mut labels = vec![String::new(); names.len()];
    for (template, members) in templates(&full).into_iter().zip(members) {
        let family: Vec<_> = members.iter().map(|&index| names[index]).collect();
        for (index, arguments) in members.into_iter().zip(arguments(&family)) {
            labels[index] = format!("{template}{arguments}");
        }
    }
    labels
}

/// One kernel's name without namespaces and parameters.
pub(crate) fn alone(name: &Name) -> String {
    without_namespaces(name.signature().name)
}

/// Walks the argument trees of several names in step, and keeps an argument only where it separates
/// names that nothing before it has.
struct Teller {
    /// Names that nothing has separated yet have the same class.
    class: Vec<usize>,
    classes: usize,
}

/// A name's index, and its node at the current place.
type Member<'n, 'a> = (usize, &'n Node<'a>);

impl Teller {
    /// Splits the members' classes by `key`, and says whether any was split.
    fn refine<'n, 'a, K: Hash + Eq>(
        &mut self,
        members: &[Member<'n, 'a>],
        key: impl Fn(&'n Node<'a>) -> K,
    ) -> bool {
        let before: HashSet<_> = members
            .iter()
            .map(|&(index, _)| self.class[index])
            .collect();
        let mut after = HashMap::new();
        for &(index, node) in members {
            let next = self.classes + after.len();
            self.class[index] = *after.entry((self.class[index], key(node))).or_insert(next);
        }
        self.classes += after.len();
        after.len() > before.len()
    }

    /// For each member, the telling parts of its arguments.
    fn arguments(&mut self, members: &[Member]) -> Vec<Vec<String>> {
        let mut told = vec![Vec::new(); members.len()];
        let mut left: Vec<usize> = (0..members.len()).collect();
        for position in 0.. {
            let before = left.len();
            left.retain(|&place| position < members[place].1.arguments.len());
            if left.is_empty() {
                break;
            }
            let column: Vec<_> = left
                .iter()
                .map(|&place| (members[place].0, &members[place].1.arguments[position]))
                .collect();
            // Where some lists have ended, having an argument at all is a difference.
            let only_some =
                left.len() < before && self.refine(members, |node| position < node.arguments.len());
            for (&place, parts) in left.iter().zip(self.column(&column, only_some)) {
                told[place].extend(parts);
            }
        }
        told
    }

    /// For each member, the telling parts of one argument.
    fn column(&mut self, members: &[Member], always: bool) -> Vec<Vec<String>> {
        let mut told = vec![Vec::new(); members.len()];
        if !always
            && members
                .iter()
                .all(|(_, node)| node.text == members[0].1.text)
        {
            return told;
        }
        let shape = |node: &Node| {
            (
                without_namespaces(node.head),
                without_namespaces(&node.tail),
            )
        };
        let short_tells = self.refine(members, shape);
        let only_namespace_tells = self.refine(members, |node| (node.head, &node.tail));

        let mut by_head: Vec<usize> = (0..members.len()).collect();
        by_head.sort_by_key(|&place| members[place].1.head);
        for places in by_head.chunk_by(|&a, &b| members[a].1.head == members[b].1.head) {
            let family: Vec<_> = places.iter().map(|&place| members[place]).collect();
            for (&place, inner) in places.iter().zip(self.arguments(&family)) {
                let node = members[place].1;
                let (head, tail) = if only_namespace_tells {
                    (node.head.to_owned(), node.tail.clone())
                } else {
                    shape(node)
                };
                told[place] = match (
                    always || short_tells || only_namespace_tells,
                    inner.is_empty(),
                ) {
                    (false, _) => inner,
                    (true, true) => vec![head + &tail],
                    (true, false) => vec![format!("{head}<{}>{tail}", inner.join(", "))],
                };
            }
        }
        told
    }
}

/// "gemm ×9, saxpy and 4 more".
pub(crate) fn some_kernels<'a>(names: impl IntoIterator<Item = &'a Name>, most: usize) -> String {
    let mut places = foldhash::HashMap::default();
    let mut families = Vec::<(&Name, &str, usize)>::new();
    for name in names {
        // Namespaces are not shown, and CUB has one for each list of processors.
        let template = name.template().rsplit("::").next().unwrap_or_default();
        let place = *places.entry(template).or_insert(families.len());
        if place == families.len() {
            families.push((name, template, 0));
        }
        families[place].2 += 1;
    }
    let named = families
        .iter()
        .enumerate()
        .map(|(place, &(name, template, count))| match count {
            _ if place >= most => String::new(),
            1 => crate::text::shorten(&alone(name), 40).into_owned(),
            _ => format!(
                "{} ×{}",
                crate::text::shorten(template, 40),
                crate::text::grouped(count as u64)
            ),
        });
    crate::text::some_of(&named.collect::<Vec<_>>(), most)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labelled(symbols: &[&str]) -> Vec<String> {
        let names: Vec<_> = symbols.iter().map(|symbol| Name::new(symbol)).collect();
        labels(&names.iter().collect::<Vec<_>>())
    }

    #[test]
    fn short_argument_lists_stay_whole() {
        assert_eq!(
            labelled(&["_ZN4demo1kIfLi256EEEvv", "_ZN4demo1kIdLi256EEEvv"]),
            ["k<float, 256>", "k<double, 256>"]
        );
    }

    #[test]
    fn long_lists_keep_what_differs_and_only_once() {
        // lib::reduce<lib::a_long_configuration<T>, T*, lib::Op>
        let symbol = |element: &str, op: &str| {
            format!("_ZN3lib6reduceINS_20a_long_configurationI{element}EEP{element}NS_3{op}EEEvv")
        };
        let symbols = [symbol("f", "Min"), symbol("f", "Max"), symbol("i", "Min")];
        let labels = labelled(&symbols.each_ref().map(String::as_str));
        assert_eq!(
            labels,
            [
                "reduce<float, Min>",
                "reduce<float, Max>",
                "reduce<int, Min>"
            ]
        );
    }

    #[test]
    fn overloads_and_namespaces_appear_only_when_needed() {
        assert_eq!(
            labelled(&["_Z1kPfi", "_Z1kPdi", "plain"]),
            ["k(float*)", "k(double*)", "plain"]
        );
        assert_eq!(
            labelled(&["_ZN3lib1a1kEv", "_ZN3lib1b1kEv", "_ZN3lib1b1mEv"]),
            ["a::k", "b::k", "m"]
        );
    }

    #[test]
    fn equal_readable_names_are_numbered() {
        assert_eq!(
            labelled(&["_ZN12_GLOBAL__N_11kEv", "_ZN12_GLOBAL__N_21kEv"]),
            ["k", "k #2"]
        );
    }
}
