# The feeds of `consistencia demo shop`. The demo puts local files in place of the two connections.
timezone: America/Argentina/Buenos_Aires
layers: {}
feeds:
  restaurants:
    source: {connection: SHOP_URL, table: restaurants}
    target: raw.restaurants
    key: id
  orders:
    source: {connection: SHOP_URL, table: orders}
    target: raw.orders
    key: id
    cursor: updated_at
    checks: {total_is_positive: total > 0}
    references: {restaurant_id: raw.restaurants.id}
  waste:
    source: {connection: MAIL_URL, from: kitchens@example.com, attachment: "waste*"}
    target: raw.waste
    columns: {day: date, restaurant_id: integer, kilos: decimal}
    references: {restaurant_id: raw.restaurants.id}
