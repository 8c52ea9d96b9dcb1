//! What the tour prints.

#[test]
fn the_tour_uses_all_three_parts() {
    assert_eq!(
        examples::output_of(env!("CARGO_BIN_EXE_tour")),
        "\
A cache in front of SQLite
  SQLite is asked for product 1
  the teapot costs 30
  the teapot costs 30
  after a write it costs 25
A table of orders
  a second order with the same reference is refused
  1 of 2 orders is placed and for two or more
A checkout workflow
  amount   succeeded on attempt 1
  receipt  succeeded on attempt 2
  Pack     succeeded on attempt 1
  Ship     succeeded on attempt 1
  order A-1 is Shipped: paid 50
"
    );
}
