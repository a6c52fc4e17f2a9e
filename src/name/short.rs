//! Short names that still tell kernels apart.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::syntax::{Node, items, without_namespaces};
use super::{Name, Signature};
use crate::text;

/// Argument lists up to this length are shown whole.
const SHORT_ENOUGH: usize = 28;

/// Short names for distinct templates: the last part of each, with namespaces only where two would read the same.
pub(crate) fn templates<'a>(templates: &[&'a str]) -> Vec<&'a str> {
    let mut short: Vec<_> = templates
        .iter()
        .map(|template| last_parts(template, 1))
        .collect();
    for parts in [2, 3, usize::MAX] {
        let repeated = repeats(short.iter().copied());
        for (short, template) in short.iter_mut().zip(templates) {
            if repeated.contains(*short) {
                *short = last_parts(template, parts);
            }
        }
    }
    short
}

fn last_parts(template: &str, parts: usize) -> &str {
    match template.rmatch_indices("::").nth(parts - 1) {
        Some((at, separator)) => &template[at + separator.len()..],
        None => template,
    }
}

fn repeats<T: Hash + Eq + Clone>(values: impl Iterator<Item = T>) -> HashSet<T> {
    let mut seen = HashSet::new();
    let mut repeated = HashSet::new();
    for value in values {
        if !seen.insert(value.clone()) {
            repeated.insert(value);
        }
    }
    repeated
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
    let mut teller = Teller {
        class: vec![0; names.len()],
        classes: 1,
    };
    let members: Vec<_> = nodes
        .iter()
        .enumerate()
        .map(|(name, node)| NamePart { name, node })
        .collect();
    let lists = if names.len() == 1 || nodes.iter().all(is_short_enough) {
        teller.refine(&members, whole_list);
        nodes.iter().map(whole_list).collect()
    } else {
        without_echoes(teller.arguments(&members))
    };
    let mut labels = Vec::with_capacity(names.len());
    for (list, node) in lists.iter().zip(&nodes) {
        labels.push(bracketed(list, node));
    }
    add_parameters(&mut labels, &signatures, &mut teller);
    number_repeats(&mut labels);
    labels
}

fn whole_list(node: &Node) -> Vec<String> {
    node.arguments
        .iter()
        .map(|argument| without_namespaces(argument.text))
        .collect()
}

fn is_short_enough(node: &Node) -> bool {
    whole_list(node).join(", ").len() <= SHORT_ENOUGH
}

fn bracketed(list: &[String], node: &Node) -> String {
    if node.arguments.is_empty() {
        String::new()
    } else if list.is_empty() {
        "<…>".to_owned()
    } else {
        format!("<{}>", list.join(", "))
    }
}

/// Overloads differ in their parameters alone.
fn add_parameters(labels: &mut [String], signatures: &[Signature], teller: &mut Teller) {
    let alike = repeats(teller.class.iter().copied());
    let mut overloads = Vec::new();
    for (name, signature) in signatures.iter().enumerate() {
        if alike.contains(&teller.class[name]) {
            overloads.push((name, parameter_list(signature)));
        }
    }
    let members: Vec<_> = overloads
        .iter()
        .map(|(name, node)| NamePart { name: *name, node })
        .collect();
    for (member, list) in members.iter().zip(teller.arguments(&members)) {
        if !list.is_empty() {
            labels[member.name] += &format!("({})", list.join(", "));
        }
    }
}

/// The parameters, as the arguments of a node without a name.
fn parameter_list<'a>(signature: &Signature<'a>) -> Node<'a> {
    let parameters = items(signature.parameters.unwrap_or_default());
    Node {
        text: "",
        head: "",
        tail: String::new(),
        arguments: parameters.into_iter().map(Node::parse).collect(),
    }
}

/// Anonymous namespaces and lambdas can differ in the stored name alone.
fn number_repeats(labels: &mut [String]) {
    let mut seen = HashMap::new();
    for label in labels {
        let count = seen.entry(label.clone()).or_insert(0);
        *count += 1;
        if *count > 1 {
            *label += &format!(" #{count}");
        }
    }
}

/// `float, float*, float, Max` as `float, Max`, wherever that still reads like no other list.
fn without_echoes(mut lists: Vec<Vec<String>>) -> Vec<Vec<String>> {
    let terse_lists: Vec<_> = lists.iter().map(|list| terse(list)).collect();
    let ambiguous = repeats(terse_lists.iter());
    for (list, terse) in lists.iter_mut().zip(&terse_lists) {
        if !ambiguous.contains(terse) {
            list.clone_from(terse);
        }
    }
    lists
}

/// Names each type once.
fn terse(list: &[String]) -> Vec<String> {
    let mut terse = Vec::new();
    let mut said = HashSet::new();
    for part in list {
        let is_word = part.starts_with(|c: char| c.is_alphabetic() || c == '_');
        let is_type = is_word && !matches!(part.as_str(), "true" | "false");
        let base = part.trim_end_matches('*');
        if !is_type || !said.contains(base) {
            // HIP and CUDA both have `uchar`, `ushort`, `uint` and `ulong`.
            terse.push(part.replace("unsigned ", "u"));
        }
        said.insert(base);
        said.insert(base.split('<').next().unwrap_or(base));
    }
    terse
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

/// A name's node at the current place.
#[derive(Clone, Copy)]
struct NamePart<'n, 'a> {
    /// By its index.
    name: usize,
    node: &'n Node<'a>,
}

impl NamePart<'_, '_> {
    fn argument(self, position: usize) -> Self {
        Self {
            name: self.name,
            node: &self.node.arguments[position],
        }
    }
}

/// The head and the tail, without namespaces.
fn short_shape(node: &Node) -> (String, String) {
    (
        without_namespaces(node.head),
        without_namespaces(&node.tail),
    )
}

impl Teller {
    /// Splits the members' classes by `key`, and says whether any was split.
    fn refine<'n, 'a, K: Hash + Eq>(
        &mut self,
        members: &[NamePart<'n, 'a>],
        key: impl Fn(&'n Node<'a>) -> K,
    ) -> bool {
        let before: HashSet<_> = members
            .iter()
            .map(|member| self.class[member.name])
            .collect();
        let mut after = HashMap::new();
        for member in members {
            let next = self.classes + after.len();
            let class = &mut self.class[member.name];
            *class = *after.entry((*class, key(member.node))).or_insert(next);
        }
        self.classes += after.len();
        after.len() > before.len()
    }

    /// For each member, the telling parts of its arguments.
    fn arguments(&mut self, members: &[NamePart]) -> Vec<Vec<String>> {
        let mut told = vec![Vec::new(); members.len()];
        let mut left: Vec<usize> = (0..members.len()).collect();
        for position in 0.. {
            let before = left.len();
            left.retain(|&place| position < members[place].node.arguments.len());
            if left.is_empty() {
                break;
            }
            let column: Vec<_> = left
                .iter()
                .map(|&place| members[place].argument(position))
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
    fn column(&mut self, members: &[NamePart], always: bool) -> Vec<Vec<String>> {
        let mut told = vec![Vec::new(); members.len()];
        let are_equal = members
            .iter()
            .all(|member| member.node.text == members[0].node.text);
        if are_equal && !always {
            return told;
        }
        let short_tells = self.refine(members, short_shape);
        let only_namespace_tells = self.refine(members, |node| (node.head, &node.tail));

        let shape_tells = always || short_tells || only_namespace_tells;
        let mut by_head: Vec<usize> = (0..members.len()).collect();
        by_head.sort_by_key(|&place| members[place].node.head);
        for places in by_head.chunk_by(|&a, &b| members[a].node.head == members[b].node.head) {
            let family: Vec<_> = places.iter().map(|&place| members[place]).collect();
            for (&place, inner) in places.iter().zip(self.arguments(&family)) {
                if !shape_tells {
                    told[place] = inner;
                    continue;
                }
                let node = members[place].node;
                let (head, tail) = if only_namespace_tells {
                    (node.head.to_owned(), node.tail.clone())
                } else {
                    short_shape(node)
                };
                let part = if inner.is_empty() {
                    head + &tail
                } else {
                    format!("{head}<{}>{tail}", inner.join(", "))
                };
                told[place] = vec![part];
            }
        }
        told
    }
}

/// The kernels of one template.
struct TemplateCount<'a> {
    first: &'a Name,
    template: &'a str,
    count: u64,
}

impl TemplateCount<'_> {
    fn label(&self) -> String {
        const COLUMNS: usize = 40;
        if self.count == 1 {
            return text::shorten(&alone(self.first), COLUMNS).into_owned();
        }
        let template = text::shorten(self.template, COLUMNS);
        format!("{template} ×{}", text::grouped(self.count))
    }
}

/// "gemm ×9, saxpy and 4 more".
pub(crate) fn some_kernels<'a>(names: impl IntoIterator<Item = &'a Name>, most: usize) -> String {
    let mut places = foldhash::HashMap::default();
    let mut families = Vec::new();
    for name in names {
        // Namespaces are not shown, and CUB has one for each list of processors.
        let template = name.template().rsplit("::").next().unwrap_or_default();
        let place = *places.entry(template).or_insert(families.len());
        if place == families.len() {
            families.push(TemplateCount {
                first: name,
                template,
                count: 0,
            });
        }
        families[place].count += 1;
    }
    let mut labels: Vec<_> = families
        .iter()
        .take(most)
        .map(TemplateCount::label)
        .collect();
    // The others are only counted.
    labels.resize(families.len(), String::new());
    text::some_of(&labels, most)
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
