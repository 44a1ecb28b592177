//! Rewrites Spark's syntax tree into one that means the same to DataFusion.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    AccessExpr, BinaryOperator, DataType, DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArguments, GroupByExpr, GroupByWithModifier, Ident, NullTreatment, ObjectName, Query, Select, SelectItem,
    SetExpr, SetOperator, SetQuantifier, TableFactor, Value, VisitMut, VisitorMut, visit_expressions,
    visit_expressions_mut,
};
use tindra_model::{Error, Result};

use super::functions::{ALIASES, IN_DOUBLES, WITH_PATTERN, template};
use super::{parse, patterns, refusal, tokens};
use crate::plan::seconds;

/// The most nodes that one call may expand to. Templates repeat their arguments, so nesting multiplies.
const MAX_EXPANSION: usize = 100_000;

pub(super) fn to_datafusion(tree: &mut impl VisitMut) -> Result<()> {
    tree.visit(&mut Rewriter).break_value().map_or(Ok(()), Err)
}

/// The name that a column of a select list gets.
fn output_name(item: &SelectItem) -> Option<String> {
    match item {
        SelectItem::ExprWithAlias { alias: name, .. } | SelectItem::UnnamedExpr(Expr::Identifier(name)) => {
            Some(name.value.clone())
        }
        SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) => parts.last().map(|name| name.value.clone()),
        SelectItem::UnnamedExpr(expr) => Some(expr.to_string()),
        _ => None,
    }
}

/// The names of the columns that a query lists.
pub(super) fn output_names(query: &Query) -> impl Iterator<Item = String> {
    let mut body = &*query.body;
    let items = loop {
        match body {
            SetExpr::Select(select) => break select.projection.as_slice(),
            SetExpr::Query(inner) => body = &inner.body,
            SetExpr::SetOperation { left, .. } => body = left,
            _ => break &[],
        }
    };
    items.iter().filter_map(output_name)
}

/// The expression `text`, with `$1` and so on replaced.
fn fill(text: &str, arguments: &[Expr]) -> Result<Expr> {
    let (mut expr, mut nodes) = (parse(tokens::printed(text)?, |parser| parser.parse_expr())?, 0);
    let _ = visit_expressions_mut(&mut expr, |expr| {
        if let Expr::Value(value) = expr
            && let Value::Placeholder(name) = &value.value
            && let Some(argument) = name[1..].parse::<usize>().ok().and_then(|number| arguments.get(number - 1))
        {
            *expr = Expr::Nested(Box::new(argument.clone()));
        }
        ControlFlow::<()>::Continue(())
    });
    let _ = visit_expressions(&expr, |_| {
        nodes += 1;
        ControlFlow::<()>::Continue(())
    });
    if nodes > MAX_EXPANSION {
        Err(refusal("the calls are nested too deeply; compute some in a subquery"))
    } else {
        Ok(expr)
    }
}

fn rewrite_call(call: &mut Function) -> Result<Option<Expr>> {
    let name = call.name.to_string().to_lowercase();
    let spelled = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name.as_str(), |(_, target)| target);
    call.name = ObjectName::from(vec![Ident::new(spelled)]);
    let FunctionArguments::List(list) = &mut call.args else {
        return template(&name, 0).map(|text| fill(text, &[])).transpose();
    };
    if name == "array_agg" && list.clauses.is_empty() {
        call.name = ObjectName::from(vec![Ident::new("collect_list")]);
    }
    if ["first_value", "last_value"].contains(&spelled) && list.args.len() > 1 {
        let flags = Vec::from_iter(list.args.drain(1..).map(|flag| flag.to_string().to_lowercase()));
        match flags.join(",").parse() {
            Ok(true) => call.null_treatment = Some(NullTreatment::IgnoreNulls),
            Ok(false) => {}
            Err(_) => return Err(refusal(format!("{name} takes a value and perhaps true, to ignore nulls"))),
        }
    }

    let plain = list.args.iter_mut().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    let Some(mut arguments) = plain.collect::<Option<Vec<&mut Expr>>>() else { return Ok(None) };
    if let (true, Some(first)) = (IN_DOUBLES.contains(&name.as_str()), arguments.first_mut()) {
        **first = fill("CAST($1 AS DOUBLE)", std::slice::from_ref(first))?;
    }
    if let (true, [input, pattern, ..]) = (WITH_PATTERN.contains(&name.as_str()), arguments.as_mut_slice()) {
        let text = if let Expr::Value(value) = pattern { value.value.clone().into_string() } else { None };
        let text =
            text.ok_or_else(|| refusal(format!("the pattern of {name} must be a constant, such as 'yyyy-MM-dd'")))?;
        let mut chrono = patterns::to_chrono(&text)?;
        if !["date_format", "from_unixtime"].contains(&name.as_str()) {
            let defaults = patterns::complete(&mut chrono)?;
            **input = fill(&format!("CAST($1 AS STRING) || '{defaults}'"), std::slice::from_ref(input))?;
        }
        **pattern = Expr::value(Value::SingleQuotedString(chrono));
    }
    let copies = || arguments.iter().map(|argument| (*argument).clone()).collect::<Vec<Expr>>();
    if name == "count" && arguments.len() > 1 && list.duplicate_treatment == Some(DuplicateTreatment::Distinct) {
        let each = |form: &str| (1..=arguments.len()).map(|number| format!("${number}{form}")).collect::<Vec<_>>();
        let row = format!("CASE WHEN {} THEN struct({}) END", each(" IS NOT NULL").join(" AND "), each("").join(", "));
        list.args = vec![FunctionArg::Unnamed(FunctionArgExpr::Expr(fill(&row, &copies())?))];
        return Ok(None);
    }
    let is_plain = call.over.is_none() && call.filter.is_none() && list.duplicate_treatment.is_none();
    template(&name, arguments.len()).filter(|_| is_plain).map(|text| fill(text, &copies())).transpose()
}

/// Moves each `LATERAL VIEW` into a subquery that lists its generator as a column.
fn inline_lateral_views(select: &mut Select) -> Result<()> {
    for view in std::mem::take(&mut select.lateral_views) {
        let (mut generator, [from]) = (view.lateral_view, select.from.as_slice()) else {
            return Err(refusal("a LATERAL VIEW must follow one table; put the others in a subquery"));
        };
        if let (true, Expr::Function(call)) = (view.outer, &mut generator)
            && call.name.to_string().eq_ignore_ascii_case("explode")
        {
            call.name = ObjectName::from(vec![Ident::new("explode_outer")]);
        }
        let table = match &from.relation {
            TableFactor::Table { alias: Some(alias), .. } | TableFactor::Derived { alias: Some(alias), .. } => {
                alias.name.to_string()
            }
            TableFactor::Table { name, .. } => name.to_string(),
            _ => view.lateral_view_name.to_string(),
        };
        let column = view.lateral_col_alias.first().cloned().unwrap_or_else(|| Ident::new("col"));
        let subquery = format!("(SELECT *, {generator} AS {column} FROM {from}) AS {table}");
        select.from = vec![parse(tokens::printed(&subquery)?, |parser| parser.parse_table_and_joins())?];
        let _ = visit_expressions_mut(select, |expr| {
            if matches!(expr, Expr::CompoundIdentifier(parts) if ObjectName::from(parts[..1].to_vec()) == view.lateral_view_name && parts[1..] == [column.clone()])
            {
                *expr = Expr::Identifier(column.clone());
            }
            ControlFlow::<()>::Continue(())
        });
    }
    Ok(())
}

fn rewrite_expr(expr: &mut Expr) -> Result<()> {
    match expr {
        Expr::Function(call) => rewrite_call(call)?.into_iter().for_each(|expanded| *expr = expanded),
        Expr::Cast { expr: value, data_type, .. } if is_number(data_type) => {
            **value = fill(&format!("{}($1)", seconds::NAME), std::slice::from_ref(value))?;
        }
        // DataFusion takes a field after a call or an index, as in `items[0].name`, only as text.
        Expr::CompoundFieldAccess { root, access_chain } => {
            let is_name = matches!(**root, Expr::Identifier(_) | Expr::CompoundIdentifier(_));
            for access in access_chain.iter_mut().skip_while(|access| is_name && matches!(access, AccessExpr::Dot(_))) {
                if let AccessExpr::Dot(field) = access
                    && let Expr::Identifier(name) = field
                {
                    *field = Expr::value(Value::SingleQuotedString(name.value.clone()));
                }
            }
        }
        Expr::BinaryOp { left, op: BinaryOperator::PGBitwiseShiftLeft, right } => {
            *expr = fill("shiftleft($1, CAST($2 AS INT))", &[*left.clone(), *right.clone()])?;
        }
        Expr::BinaryOp { left, op: BinaryOperator::PGBitwiseShiftRight, right } => {
            *expr = fill("shiftright($1, CAST($2 AS INT))", &[*left.clone(), *right.clone()])?;
        }
        // In a window's frame, DataFusion takes the number of an interval only as text.
        Expr::Interval(interval) => {
            if let Expr::Value(length) = &mut *interval.value
                && let Value::Number(digits, false) = &length.value
            {
                length.value = Value::SingleQuotedString(digits.clone());
            }
        }
        Expr::RLike { negated, expr: text, pattern, .. } => {
            let template = if *negated { "(NOT regexp_like($1, $2))" } else { "regexp_like($1, $2)" };
            *expr = fill(template, &[*text.clone(), *pattern.clone()])?;
        }
        _ => {}
    }
    Ok(())
}

fn is_number(data_type: &DataType) -> bool {
    let name = data_type.to_string().to_uppercase();
    let name = name.split('(').next().unwrap_or_default();
    ["TINYINT", "SMALLINT", "INT", "INTEGER", "BIGINT", "LONG", "FLOAT", "REAL", "DOUBLE", "DECIMAL", "NUMERIC"]
        .contains(&name)
}

/// DataFusion would ignore `WITH ROLLUP` and its like.
fn inline_grouping_modifiers(group_by: &mut GroupByExpr) -> Result<()> {
    let (GroupByExpr::Expressions(_, modifiers) | GroupByExpr::All(modifiers)) = group_by;
    for modifier in std::mem::take(modifiers) {
        let GroupByExpr::Expressions(keys, _) = group_by else {
            return Err(refusal(format!("list the keys before {modifier}")));
        };
        let each = || keys.iter().map(|key| vec![key.clone()]).collect();
        *keys = vec![match modifier {
            GroupByWithModifier::Rollup => Expr::Rollup(each()),
            GroupByWithModifier::Cube => Expr::Cube(each()),
            GroupByWithModifier::GroupingSets(sets) => sets,
            GroupByWithModifier::Totals => return Err(refusal("WITH TOTALS is not supported; use WITH ROLLUP")),
        }];
    }
    Ok(())
}

/// A grouping by `window(...)` gives a column `window`, which DataFusion knows only by the call.
fn name_the_window(group_by: &GroupByExpr, users: &mut impl VisitMut) -> Result<()> {
    let GroupByExpr::Expressions(keys, _) = group_by else { return Ok(()) };
    let is_window = |name: &dyn ToString| name.to_string().trim_matches('`').eq_ignore_ascii_case("window");
    let Some(call) = keys.iter().find(|key| matches!(key, Expr::Function(call) if is_window(&call.name))) else {
        return Ok(());
    };
    let replace = |expr: &mut Expr| {
        match expr {
            Expr::Identifier(name) if is_window(name) => *expr = call.clone(),
            Expr::CompoundIdentifier(parts) if parts.len() == 2 && is_window(&parts[0]) => {
                let field = Expr::value(Value::SingleQuotedString(parts[1].value.to_lowercase()));
                *expr = fill("get_field($1, $2)", &[call.clone(), field])?;
            }
            _ => {}
        }
        Ok(())
    };
    visit_expressions_mut(users, |expr| flow(replace(expr))).break_value().map_or(Ok(()), Err)
}

/// Names the expression of `item`.
fn set_alias(item: &mut SelectItem, name: String) {
    if let SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } = item {
        *item = SelectItem::ExprWithAlias { alias: Ident::with_quote('`', name), expr: expr.clone() };
    }
}

/// Refuses the set operations whose rows DataFusion would count wrongly, and lets the arms after the first, whose names
/// no result has, repeat a column.
fn rewrite_set_operations(body: &mut SetExpr) -> Result<()> {
    let mut pending = vec![(body, true)];
    while let Some((body, gives_names)) = pending.pop() {
        match body {
            SetExpr::SetOperation { op, set_quantifier, left, right } => {
                if *op != SetOperator::Union && *set_quantifier == SetQuantifier::All {
                    return Err(refusal(format!("{op} ALL is not supported; leave out ALL, or join on a row_number")));
                }
                let by_position =
                    matches!(set_quantifier, SetQuantifier::All | SetQuantifier::Distinct | SetQuantifier::None);
                pending.extend([(&mut **left, gives_names), (&mut **right, !by_position)]);
            }
            SetExpr::Query(query) if !gives_names => pending.push((&mut *query.body, false)),
            SetExpr::Select(select) if !gives_names => {
                let mut names = HashSet::new();
                for (position, item) in select.projection.iter_mut().enumerate() {
                    if let Some(name) = output_name(item).filter(|name| !names.insert(name.clone())) {
                        set_alias(item, format!("{name} #{position}"));
                    }
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn flow(outcome: Result<()>) -> ControlFlow<Error> {
    outcome.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

struct Rewriter;

impl VisitorMut for Rewriter {
    type Break = Error;

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        for item in &mut select.projection {
            let (name, before) = (output_name(item), item.clone());
            flow(name_the_window(&select.group_by, item))?;
            // An expression is named as it was written, not as it is rewritten.
            let is_column =
                matches!(before, SelectItem::UnnamedExpr(Expr::Identifier(_) | Expr::CompoundIdentifier(_)));
            if let (SelectItem::UnnamedExpr(_), Some(name)) = (&before, name)
                && (!is_column || *item != before)
            {
                set_alias(item, name);
            }
        }
        flow(name_the_window(&select.group_by, &mut select.having))?;
        if !(select.sort_by.is_empty() && select.cluster_by.is_empty() && select.distribute_by.is_empty()) {
            return ControlFlow::Break(refusal(
                "SORT BY, CLUSTER BY and DISTRIBUTE BY are not supported; use ORDER BY",
            ));
        }
        flow(inline_grouping_modifiers(&mut select.group_by).and_then(|()| inline_lateral_views(select)))
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        if let SetExpr::Select(select) = &*query.body {
            flow(name_the_window(&select.group_by, &mut query.order_by))?;
        }
        flow(rewrite_set_operations(&mut query.body))
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Error> {
        match table {
            TableFactor::Table { sample: Some(_), .. } | TableFactor::Derived { sample: Some(_), .. } => {
                ControlFlow::Break(refusal("TABLESAMPLE is not supported; use LIMIT, or DataFrame::sample"))
            }
            _ => ControlFlow::Continue(()),
        }
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        flow(rewrite_expr(expr))
    }
}
