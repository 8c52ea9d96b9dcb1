//! `#[model]`, and the `Field` and `Key` derives.

#[test]
fn model() {
    ui_tests::check("model");
}
