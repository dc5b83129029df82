//! Groups selected slices by any keys, with the distribution of their durations. Durations are clipped to the scope.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use model::yielding::{Yielder, for_each_chunked, for_each_item_chunked};
use model::{ArgumentScan, Cell, Map, OrderedSet, Picos, RowTarget, Scope, Table, Total, Unit, units};
use protocol::columns;
use protocol::filter;

use crate::cache::AnalysisCache;
use crate::filter::{Key, Keys, NONE, Selection, argument_key};
use crate::statistics::median_and_p95;

const MAX_GROUPS: usize = 1_000_000;
const MAX_KEYS: usize = 8;
const RECENT_COMBINATIONS: usize = 1 << 16;

/// The lower edges of the histogram's bins: 0, and then 1, 2 and 5 times each power of ten from a nanosecond on.
const EDGES: [Picos; 47] = {
    let (mut edges, mut at) = ([0; 47], 1);
    while at < edges.len() {
        edges[at] = [1, 2, 5][(at - 1) % 3] * Picos::pow(10, 3 + (at as u32 - 1) / 3);
        at += 1;
    }
    edges
};

#[inline]
fn bin(duration: Picos) -> usize {
    EDGES.partition_point(|edge| *edge <= duration).max(1) - 1
}

/// One key's distinct values, of which the first is the absent one.
struct Dimension<'run> {
    name: String,
    key: Option<Key>,
    values: Vec<Cell<'run>>,
}

struct Group {
    /// An index into each dimension's values.
    values: Vec<u32>,
    calls: u64,
    total: Total,
    median: Total,
    p95: Total,
    extremes: (Picos, Picos),
    histogram: String,
}

fn too_many() -> String {
    format!(
        "There would be over {} groups. Narrow the filter, or group by other keys.",
        units::count(MAX_GROUPS as u64)
    )
}

/// Returns the dimension, and the index of each slice's value.
async fn dimension<'run>(
    cache: &AnalysisCache<'run>,
    scope: &Scope,
    selection: &Selection,
    name: &str,
) -> Result<(Dimension<'run>, Vec<u32>), String> {
    let (run, key) = (cache.run, Key::named(name));
    let (mut texts, mut values) = (OrderedSet::from_iter([Cow::Borrowed("")]), vec![Cell::Absent]);
    let mut indices = Vec::with_capacity(selection.slices.len());
    if let Some(key) = key {
        let (keys, mut yielder) = (Keys::load(cache, &[key], scope).await, Yielder::default());
        let mut known = vec![NONE; keys.code_count(key) as usize];
        let mut intern = |cell: Cell<'run>| {
            let text = cell.as_str().map(String::from).or(cell.as_f64().map(|number| number.to_string()));
            let (index, is_new) = texts.insert_full(text.unwrap_or_default().into());
            values.extend(is_new.then_some(cell));
            index as u32
        };
        for chunk in selection.slices.chunks(1 << 15) {
            let mut largest = 0;
            for_each_item_chunked(chunk, |slice| {
                let code = keys.code(key, slice);
                let index = known.get_mut(code as usize).map_or(0, |index| {
                    *index = if *index == NONE { intern(keys.value(key, code)) } else { *index };
                    *index
                });
                largest = largest.max(index);
                indices.push(index);
            });
            if largest as usize > MAX_GROUPS {
                return Err(too_many());
            }
            yielder.tick(chunk.len()).await;
        }
    } else {
        let wanted = argument_key(name);
        let mut code_of = |value: &str| match texts.get_index_of(value) {
            Some(index) => index as u32,
            None if texts.len() > MAX_GROUPS => 0,
            None => texts.insert_full(value.to_owned().into()).0 as u32,
        };
        let scan = ArgumentScan {
            is_key: &|key| argument_key(key) == wanted,
            is_relevant: &|_| true,
            code_of: &mut code_of,
        };
        indices.extend(selection.slices.iter().map(|&slice| run.slices.event[slice as usize]));
        indices = run.arguments.scan(indices, scan).await;
        if texts.len() > MAX_GROUPS {
            return Err(too_many());
        }
        if texts.len() == 1 && !cache.argument_keys().await.iter().any(|key| argument_key(key) == wanted) {
            let keys: Vec<&str> = Key::ALL.iter().map(|key| key.spec().0).collect();
            return Err(format!("No key or argument is called {name}. The keys are {}.", keys.join(", ")));
        }
        values.extend(texts.into_iter().skip(1).map(Cell::Text));
    }
    Ok((Dimension { name: name.into(), key, values }, indices))
}

/// `keys` are separated by commas.
pub async fn table<'run>(
    cache: &AnalysisCache<'run>,
    scope: &Scope,
    selection: &Selection,
    keys: &str,
) -> Result<Table<'run>, String> {
    let mut names: OrderedSet<&str> =
        keys.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
    names.extend(names.is_empty().then_some("name"));
    if names.len() > MAX_KEYS {
        return Err(format!("Group by at most {MAX_KEYS} keys."));
    }
    let (mut dimensions, mut yielder) = (Vec::new(), Yielder::default());
    let (mut group_of, mut combinations) = (Vec::<u32>::new(), Vec::<Vec<u32>>::new());
    for name in names {
        let (dimension, indices) = dimension(cache, scope, selection, name).await?;
        if dimensions.is_empty() {
            (group_of, combinations) =
                (indices, (0..dimension.values.len() as u32).map(|index| vec![index]).collect());
        } else {
            let (mut split, earlier) = (Map::<(u32, u32), u32>::default(), std::mem::take(&mut combinations));
            // A few combinations have nearly all slices, so a small cache saves most lookups.
            let mut recent = vec![(NONE, NONE, NONE); RECENT_COMBINATIONS];
            for chunk in Yielder::chunks(0..indices.len() as u32) {
                yielder.tick(chunk.len()).await;
                for_each_chunked(chunk, |at| {
                    let (group, index) = (&mut group_of[at as usize], indices[at as usize]);
                    let known = &mut recent[(group.wrapping_mul(97) ^ index) as usize % RECENT_COMBINATIONS];
                    if known.0 != *group || known.1 != index {
                        let combined = *split.entry((*group, index)).or_insert_with(|| {
                            combinations.push([&earlier[*group as usize][..], &[index]].concat());
                            combinations.len() as u32 - 1
                        });
                        *known = (*group, index, combined);
                    }
                    *group = known.2;
                });
                if combinations.len() > MAX_GROUPS {
                    return Err(too_many());
                }
            }
        }
        dimensions.push(dimension);
    }
    // A counting sort puts each group's durations together.
    let mut ends = vec![0u32; combinations.len()];
    for_each_item_chunked(&group_of, |group| ends[group as usize] += 1);
    ends.iter_mut().fold(0, |start, end| start + std::mem::replace(end, start));
    let (mut durations, mut shortest, mut longest) = (vec![0; group_of.len()], Picos::MAX, 0);
    let add = |at: usize, _, span: model::Span| {
        let end = &mut ends[group_of[at] as usize];
        (durations[*end as usize], *end) = (span.length(), *end + 1);
        (shortest, longest) = (shortest.min(span.length()), longest.max(span.length()));
    };
    selection.visit(cache.run, scope, add).await;
    let (mut groups, mut start) = (Vec::new(), 0);
    for (values, end) in combinations.into_iter().zip(ends) {
        let durations = &mut durations[std::mem::replace(&mut start, end) as usize..end as usize];
        yielder.tick(2 * durations.len() + 16).await;
        groups.extend(
            (!durations.is_empty()).then(|| summarize(values, durations, bin(shortest)..=bin(longest))),
        );
    }
    groups.sort_by_key(|group| -group.total);
    Ok(into_table(groups, dimensions))
}

#[inline(never)]
fn summarize(values: Vec<u32>, durations: &mut [Picos], bins: RangeInclusive<usize>) -> Group {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let (mut counts, mut total, mut extremes) = ([0u64; EDGES.len()], 0, (Picos::MAX, 0));
    for_each_item_chunked(durations, |duration| {
        counts[bin(duration)] += 1;
        total += Total::from(duration);
        extremes = (extremes.0.min(duration), extremes.1.max(duration));
    });
    let (max, (median, p95)) =
        (counts.into_iter().fold(1, u64::max), median_and_p95(durations).unwrap_or_default());
    let bar = |&count: &u64| if count == 0 { '·' } else { BARS[(8 * count).div_ceil(max) as usize - 1] };
    Group {
        values,
        calls: durations.len() as u64,
        total,
        median,
        p95,
        extremes,
        histogram: counts[bins].iter().map(bar).collect(),
    }
}

/// Returns the text by which a filter names a value exactly.
fn exact_text(cell: &Cell) -> String {
    match cell {
        Cell::Time(time) => units::exact_micros(*time) + "us",
        _ => cell
            .as_str()
            .map(String::from)
            .or(cell.as_f64().map(|number| number.to_string()))
            .unwrap_or_default(),
    }
}

fn into_table<'run>(groups: Vec<Group>, dimensions: Vec<Dimension<'run>>) -> Table<'run> {
    let total: Total = groups.iter().map(|group| group.total).sum();
    let (dimensions, mut table) = (std::rc::Rc::new(dimensions), Table::of(groups));
    for (at, Dimension { name, key, .. }) in dimensions.iter().enumerate() {
        let (title, help) =
            key.map_or((&**name, "An argument of the capture's events."), |key| (key.spec().1, key.spec().2));
        let dimensions = dimensions.clone();
        let cell = move |group: &Group| dimensions[at].values[group.values[at] as usize].clone();
        table = table.cells((name, title, help), key.map_or(Unit::Text, Key::unit), cell);
    }
    let histogram_help =
        "How many slices fall in each bin of the durations' histogram. All rows have the same bins.";
    table
        .count((columns::CALLS, "Calls", "Number of slices."), |group| group.calls)
        .time(
            (columns::TOTAL_US, "Total", "Total time in the scope. A slice inside another counts again."),
            |group| group.total,
        )
        .share((columns::TOTAL_PERCENT, "Share", "Share of the time of all rows."), move |group| {
            Some((group.total, total))
        })
        .time((columns::MEAN_US, "Mean", "Mean duration."), |group| group.total / Total::from(group.calls))
        .time((columns::MEDIAN_US, "Median", "Median duration."), |group| group.median)
        .time(
            ("p95_us", "p95", "The 95th percentile, interpolated between the two nearest slices."),
            |group| group.p95,
        )
        .time((columns::LEAST_US, "Min", "The shortest slice."), |group| group.extremes.0)
        .time((columns::MOST_US, "Max", "The longest slice."), |group| group.extremes.1)
        .text((columns::HISTOGRAM, "Histogram", histogram_help), |group| group.histogram.clone())
        .row_target(move |group| {
            let term = |(dimension, index): (&Dimension, &u32)| {
                filter::equals(&[(&dimension.name, &exact_text(&dimension.values[*index as usize]))])
            };
            RowTarget::Group(dimensions.iter().zip(&group.values).map(term).collect::<Vec<_>>().join(" "))
        })
        .build()
}

/// The bins are of whole durations, so that each is a filter. Their times are clipped like those of a group.
pub async fn histogram<'run>(
    cache: &AnalysisCache<'run>,
    scope: &Scope,
    selection: &Selection,
) -> Table<'run> {
    let mut bins: Vec<(usize, u64, Total)> = (0..EDGES.len()).map(|bin| (bin, 0, 0)).collect();
    let add = |_, slice, span: model::Span| {
        let (_, calls, total) = &mut bins[bin(cache.run.slices.duration[slice])];
        (*calls, *total) = (*calls + 1, *total + Total::from(span.length()));
    };
    selection.visit(cache.run, scope, add).await;
    bins.truncate(bins.iter().rposition(|(_, calls, _)| *calls > 0).map_or(0, |last| last + 1));
    bins.drain(..bins.iter().position(|(_, calls, _)| *calls > 0).unwrap_or(0));
    let edge = |operator: &str, bin: usize| {
        EDGES.get(bin).map_or(String::new(), |edge| format!("dur{operator}{}", edge_text(*edge)))
    };
    Table::of(bins)
        .time((columns::FROM_US, "From", "The shortest duration of the bin."), |(bin, ..)| EDGES[*bin])
        .optional_time((columns::TO_US, "To", "The bin has the durations below this."), |(bin, ..)| {
            EDGES.get(bin + 1).copied()
        })
        .count((columns::CALLS, "Calls", "Number of slices."), |(_, calls, _)| *calls)
        .time((columns::TOTAL_US, "Total", "Their total time in the scope."), |(.., total)| *total)
        .row_target(move |(bin, ..)| RowTarget::Group(filter::and(&edge(">=", *bin), &edge("<", bin + 1))))
        .build()
}

fn edge_text(edge: Picos) -> String {
    let (size, unit) = units::time_unit(edge.max(model::NANOSECOND) as f64);
    format!("{}{}", edge / size, unit.replace('µ', "u"))
}
