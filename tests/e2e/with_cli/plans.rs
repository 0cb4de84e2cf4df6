use crate::support::*;

fn planned(before: &str, after: &str) -> Ran {
    let stack = Stack::new(before, "");
    stack.apply().succeeds();
    stack.write("main.tf", after).tfbox("plan").succeeds()
}

fn resource(name: &str, body: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{ {body} }}\n")
}

#[test]
fn each_action_is_shown_with_what_changes() {
    let before = [
        resource("up", "input = { a = 1, same = 2 }"),
        resource("re", "triggers_replace = 1"),
        resource("gone", ""),
        resource("old", ""),
    ];
    let after = [
        resource("up", "input = { a = 3, same = 2 }"),
        resource("re", "triggers_replace = 2"),
        resource("made", ""),
        resource("new", ""),
    ];
    let moved = "moved {\n  from = terraform_data.old\n  to = terraform_data.new\n}\n";
    planned(&before.concat(), &(after.concat() + moved))
        .says("  ~ terraform_data.up will be updated\n      ~ input.a = 1 -> 3\n")
        .never_says("input.same")
        .says("-/+ terraform_data.re will be replaced")
        .says("triggers_replace = 1 -> 2  # forces replacement")
        .says("  - terraform_data.gone will be deleted")
        .says(
            " -> terraform_data.new will be moved\n      # It moves here from terraform_data.old.",
        )
        .says("Plan: 1 to create, 1 to update, 1 to replace, 1 to delete, 1 to move.");
}

#[test]
fn a_change_to_outputs_alone_is_a_change() {
    planned("output \"o\" { value = 1 }", "output \"o\" { value = 2 }")
        .says("  ~ o = 1 -> 2")
        .never_says("No changes");
}

#[test]
fn text_of_several_lines_is_compared_by_line() {
    let text = |middle| format!("output \"o\" {{ value = \"1\\n2\\n3\\n{middle}\\n5\" }}");
    planned(&text("old"), &text("new"))
        .says("(text)\n        2\n        3\n      - old\n      + new\n        5\n");
}

#[test]
fn a_value_cannot_drive_the_terminal() {
    let ran = planned(
        DB,
        "output \"o\" { value = [\"a\\u001b[2K\\u202eb\\u009b\", \"c\\n\\u001b[1Ad\"] }\n\
         output \"text\" { value = \"c\\n\\u001b[1Ad\" }",
    );
    ran.says(r#""a\u001b[2K\u{202e}b\u{9b}""#)
        .says(r"c\n\u001b[1Ad")
        .says(r" \u{1b}[1Ad")
        .never_says("\x1b");
}

#[test]
fn a_marked_value_is_hidden_where_the_cli_loses_the_mark() {
    let holding = |text: &str| {
        resource(
            "a",
            &format!("input = {{ open = \"shown\", key = sensitive(\"{text}\") }}"),
        )
    };
    planned(&holding(SECRET), &holding("the-next-one"))
        .says("input.key = (sensitive) -> (sensitive)")
        .never_says(SECRET)
        .never_says("next-one");
}

#[test]
fn a_change_is_shown_even_if_no_value_within_it_differs() {
    planned(
        "output \"o\" { value = { a = null } }",
        "output \"o\" { value = { b = null } }",
    )
    .says("- o.a = null\n  + o.b = null");
    planned(
        "output \"o\" { value = [1] }",
        "output \"o\" { value = toset([1]) }",
    )
    .says("~ o = (the same value)");
}

#[test]
fn a_replacement_tells_its_order() {
    let with = |value| {
        resource(
            "a",
            &format!(
                "\n triggers_replace = {value}\n lifecycle {{ create_before_destroy = true }}\n"
            ),
        )
    };
    planned(&with(1), &with(2)).says("will be replaced\n      # The new one is created first.");
}

#[test]
fn a_secret_is_masked_in_an_instance_key_but_not_in_a_name() {
    let module = format!(
        "variable \"token\" {{}}\n{}",
        resource("admin", "for_each = toset([nonsensitive(var.token)])")
    );
    let stack = Stack::new(&module, TOKEN_TO_VAR).with_env("TOKEN", "admin");
    stack
        .tfbox("plan")
        .succeeds()
        .says("terraform_data.admin[\"(sensitive)\"] will be created");
}
