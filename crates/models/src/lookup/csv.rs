//! A table from a CSV file: a row for each point, or a grid with the second axis across the top.

use std::cmp::Ordering;

use hardloop_core::input::{Columns, Error, Fields, Heading, Loader, Node, Place, Result, Scope};

use super::{Breakpoints, LookupTable, MAX_AXES};

const LAYOUTS: &str = "name the columns of the inputs and then that of the values, as in \
    `columns = [\"x\", \"y\"]`; a grid has plain numbers across the top, and no number in its corner";

pub(super) fn read(
    table_name: &str,
    fields: Fields<'_>,
    unit: String,
    scope: &Scope,
    loader: &mut Loader,
) -> Result<LookupTable> {
    let name = fields.require("file")?;
    let file = Columns::read(name, fields.get("encoding"), scope, loader)?;
    if let Some(names) = fields.get("columns") {
        return read_points(&file, &named_columns(&file, names, scope)?, unit, None);
    }
    let headings = file.headings();
    let is_named = |column: usize| file.has_header() && !headings[column].name.is_empty();
    let is_used = |&column: &usize| {
        is_named(column) || (0..file.rows()).any(|row| !file.text(row, column).is_empty())
    };
    let mut columns: Vec<usize> = (0..headings.len()).filter(is_used).collect();
    if let [corner, top @ ..] = &columns[..]
        && top.len() > 1
        && file.rows() > 1
        && !top.iter().all(|&column| is_named(column))
        && !file.is_number(0, *corner)
    {
        return read_grid(&file, *corner, top, unit);
    }
    // A column of row numbers has no name.
    if let [first, rest @ ..] = &columns[..]
        && rest.len() > 1
        && !is_named(*first)
        && rest.iter().all(|&column| is_named(column))
    {
        columns.remove(0);
    }
    if !(2..=MAX_AXES + 1).contains(&columns.len()) {
        let message = format!(
            "this file has {} column(s), and a table has one to three inputs and its values",
            columns.len()
        );
        return Err(name.error(message).with_help(LAYOUTS));
    }
    let mut inputs = columns[..columns.len() - 1].iter().map(|&it| &headings[it]);
    if let Some(own) = inputs.find(|it| it.name.eq_ignore_ascii_case(table_name)) {
        let message = "this column has the table's own name, but only the last one is its values";
        return Err(Error::at(&own.place, message).with_help(LAYOUTS));
    }
    if let Some(&text) = columns.iter().find(|&&column| !file.has_values(column)) {
        file.number(0, text)
            .map_err(|error| error.with_help(LAYOUTS))?;
    }
    read_points(&file, &columns, unit, Some(LAYOUTS))
}

fn named_columns(file: &Columns, names: &Node, scope: &Scope) -> Result<Vec<usize>> {
    if !(2..=MAX_AXES + 1).contains(&names.list()?.len()) {
        return Err(names.error("expected the columns of one to three inputs, then the values'"));
    }
    let mut columns = Vec::new();
    for name in names.list()? {
        let column = file.require(&name.text(scope)?)?;
        if columns.contains(&column) {
            return Err(name.error("this column is named twice"));
        }
        columns.push(column);
    }
    Ok(columns)
}

/// The last of `columns` has the values. `help` is for a file that may be meant another way.
fn read_points(
    file: &Columns,
    columns: &[usize],
    mut unit: String,
    help: Option<&str>,
) -> Result<LookupTable> {
    let (inputs, output) = (&columns[..columns.len() - 1], columns[columns.len() - 1]);
    let headings = file.headings();
    let (mut coordinates, mut axes) = (Vec::new(), Vec::new());
    for &column in inputs {
        let numbers = file.numbers(column, "")?;
        let order = rising_order(numbers.len(), &|a, b| compare(numbers[a], numbers[b]));
        let mut points: Vec<f64> = order.iter().map(|&row| numbers[row]).collect();
        points.dedup();
        axes.push(Breakpoints::new(points, &headings[column].unit));
        coordinates.push(numbers);
    }
    let values = file.numbers(output, &unit)?;
    if unit.is_empty() {
        unit.clone_from(&headings[output].unit);
    }

    let compare_rows = |a: usize, b: usize| {
        let by_axis = coordinates.iter().map(|it| compare(it[a], it[b]));
        by_axis.fold(Ordering::Equal, Ordering::then)
    };
    let order = rising_order(file.rows(), &compare_rows);
    let point_of = |row: usize| coordinates.iter().map(move |numbers| numbers[row]);
    let describe = |point: &mut dyn Iterator<Item = f64>| {
        let name = |column: usize| match file.has_header() {
            true => format!("`{}`", headings[column].name),
            false => format!("column {}", column + 1),
        };
        let parts = (inputs.iter().zip(point)).map(|(&it, x)| format!("{} = {x}", name(it)));
        parts.collect::<Vec<_>>().join(", ")
    };
    let place = |row: usize| file.place(row, inputs[0]);
    if let Some(&[first, second]) =
        (order.array_windows()).find(|[a, b]| compare_rows(*a, *b).is_eq())
    {
        let (point, line) = (describe(&mut point_of(second)), place(first).line());
        let message = format!("the point {point} is on line {line} too");
        return Err(
            Error::at(&place(second), message).with_help("a table has one value at each point")
        );
    }

    // Sorted, the rows must be the nodes of the grid, one after the other.
    let node = |mut index: usize| {
        let mut point = [0.0; MAX_AXES];
        for (coordinate, axis) in point.iter_mut().zip(&axes).rev() {
            *coordinate = axis.points[index % axis.points.len()];
            index /= axis.points.len();
        }
        point.into_iter().take(axes.len())
    };
    let nodes = (axes.iter()).fold(1_usize, |count, it| count.saturating_mul(it.points.len()));
    let is_missing =
        |&index: &usize| (order.get(index)).is_none_or(|&row| point_of(row).ne(node(index)));
    if let Some(index) = (0..nodes).find(is_missing) {
        let sizes: Vec<String> = axes.iter().map(|it| it.points.len().to_string()).collect();
        let message = format!(
            "no row has the point {}: the inputs make a grid of {}, and there are {} rows",
            describe(&mut node(index)),
            sizes.join(" by "),
            order.len()
        );
        let help = help.filter(|_| nodes / 2 >= order.len());
        let error = Error::at(&place(order[index.min(order.len() - 1)]), message);
        return Err(error.with_help(help.unwrap_or("each combination of the inputs needs a row")));
    }
    let values = order.iter().map(|&row| values[row]).collect();
    Ok(LookupTable { axes, values, unit })
}

/// The first axis runs down the column `side`, and the second along the first row of `top`.
fn read_grid(file: &Columns, side: usize, top: &[usize], unit: String) -> Result<LookupTable> {
    let (first, rows) = read_edge(file, (1..file.rows()).map(|row| (row, side)).collect())?;
    let (second, columns) = read_edge(file, top.iter().map(|&column| (0, column)).collect())?;
    let mut values = Vec::new();
    for &(row, _) in &rows {
        for &(_, column) in &columns {
            values.push(file.number(row, column)?);
        }
    }
    // A corner such as `speed [rpm] \ load [%]` gives the units.
    let (down, across) = file.text(0, side).split_once('\\').unwrap_or_default();
    let axes = [(first, down), (second, across)];
    let axes = axes
        .map(|(points, name)| Breakpoints::new(points, Heading::unit_of(name)))
        .into();
    Ok(LookupTable { axes, values, unit })
}

/// A cell's row and column.
type Cell = (usize, usize);

/// The breakpoints in `cells`, and the cells, both in rising order.
fn read_edge(file: &Columns, cells: Vec<Cell>) -> Result<(Vec<f64>, Vec<Cell>)> {
    let numbers = cells.iter().map(|&(row, column)| file.number(row, column));
    let numbers = numbers.collect::<Result<Vec<f64>>>()?;
    let order = rising_order(cells.len(), &|a, b| compare(numbers[a], numbers[b]));
    let place = |index: usize| -> Place { file.place(cells[index].0, cells[index].1) };
    if let Some(&[first, second]) =
        (order.array_windows()).find(|[a, b]| numbers[*a] == numbers[*b])
    {
        let (point, other) = (numbers[second], place(first));
        let message = format!(
            "the breakpoint {point} is at line {}, column {} too",
            other.line(),
            other.column()
        );
        return Err(Error::at(&place(second), message));
    }
    let sorted = order.iter().map(|&index| (numbers[index], cells[index]));
    Ok(sorted.unzip())
}

fn compare(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or(Ordering::Equal)
}

/// The indices up to `count`, sorted. Equal ones keep their order.
fn rising_order(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order: Vec<usize> = (0..count).collect();
    order.sort_unstable_by(|&a, &b| compare(a, b).then(a.cmp(&b)));
    order
}
