# The report's words in English and in the business Spanish of Mexico. A list has a singular and a plural.
texts:
  and: {en: "{a} and {b}", es: "{a} y {b}"}
  and before i: {en: "{a} and {b}", es: "{a} e {b}"}
  date: {en: "{day} {month} {year}", es: "{day} de {month} de {year}"}
  months:
    en: January February March April May June July August September October November December
    es: enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre
  weekdays: {en: Mon Tue Wed Thu Fri Sat Sun, es: lun mar mié jue vie sáb dom}

  title: {en: Incident report, es: Reporte de incidente}
  period: {en: "From {since} to {as_of}.", es: "Del {since} al {as_of}."}
  as of: {en: "As of {as_of}.", es: "Con corte al {as_of}."}
  zone: {en: "Time zone: {zone}.", es: "Zona horaria: {zone}."}
  only clients:
    en: ["Only the client {rfcs} is included.", "Only the clients {rfcs} are included."]
    es: ["Solo se incluye al cliente {rfcs}.", "Solo se incluye a los clientes {rfcs}."]
  only groups:
    en: ["Only the group {groups} is included.", "Only the groups {groups} are included."]
    es: ["Solo se incluye el grupo {groups}.", "Solo se incluyen los grupos {groups}."]
  written to: {en: "Wrote the report to {path}.", es: "El reporte se guardó en {path}."}
  rows written:
    en: ["Wrote 1 row to {path}.", "Wrote {count} rows to {path}."]
    es: ["Se guardó 1 fila en {path}.", "Se guardaron {count} filas en {path}."]
  smaller bars:
    en: [and 1 smaller one, "and {count} smaller ones"]
    es: [y 1 más de menor tamaño, "y {count} más de menor tamaño"]
  tallest bar:
    en: ["The tallest bar is 1 gap in an hour.", "The tallest bar is {count} gaps in an hour."]
    es: ["La barra más alta es 1 discrepancia en una hora.", "La barra más alta son {count} discrepancias en una hora."]
  other days:
    en: ["1 other day has {gaps}.", "{count} other days have {gaps} in all."]
    es: ["Hay otro día con {gaps}.", "Hay otros {count} días con {gaps} en total."]
  more rows:
    en: ["1 more row is in the workbook (.xlsx).", "{count} more rows are in the workbook (.xlsx)."]
    es: ["Hay 1 fila más en el libro de Excel (.xlsx).", "Hay {count} filas más en el libro de Excel (.xlsx)."]

  # The first sentence: what was affected.
  nothing found:
    en: The checks found nothing missing, wrong or duplicated.
    es: Las revisiones no encontraron datos faltantes, incorrectos ni duplicados.
  no key:
    en:
      - "The latest check of {layer} found 1 row with no key, which cannot be compared."
      - "The latest check of {layer} found {count} rows with no key, which cannot be compared."
    es:
      - "La última revisión de {layer} encontró 1 fila sin clave, que no se puede comparar."
      - "La última revisión de {layer} encontró {count} filas sin clave, que no se pueden comparar."
  mends not counted:
    en:
      - "The feed {feeds} has no key, so any rows that its proofs mended are not counted here."
      - "The feeds {feeds} have no key, so any rows that their proofs mended are not counted here."
    es:
      - "La carga {feeds} no tiene clave, así que aquí no se cuentan las filas que sus revisiones hayan corregido."
      - "Las cargas {feeds} no tienen clave, así que aquí no se cuentan las filas que sus revisiones hayan corregido."
  in quarantine:
    en:
      - "The copy of {feed} lacks 1 row or whole file, which is in its quarantine and is not acknowledged."
      - "The copy of {feed} lacks {count} rows or whole files, which are in its quarantine and are not acknowledged."
    es:
      - "A la copia de {feed} le falta 1 fila o archivo completo, que sigue en cuarentena y no se ha aceptado."
      - "A la copia de {feed} le faltan {count} filas o archivos completos, que siguen en cuarentena y no se han aceptado."
  see the quarantine:
    en: The command “consistencia status” says why.
    es: El comando “consistencia status” indica el motivo.
  mended:
    en:
      - "In this period, the feeds' proofs mended 1 key: {faults}. The command “consistencia investigate --mended” lists it."
      - >-
        In this period, the feeds' proofs mended {count} keys: {faults}. The command “consistencia investigate --mended”
        lists them.
    es:
      - >-
        En este periodo, las revisiones de las cargas corrigieron 1 clave: {faults}. El comando “consistencia investigate
        --mended” la muestra.
      - >-
        En este periodo, las revisiones de las cargas corrigieron {count} claves: {faults}. El comando “consistencia
        investigate --mended” las muestra.
  of whole feeds:
    en: The counts for feeds are not limited to any client or group.
    es: Las cifras de las cargas no se limitan a ningún cliente ni grupo.
  nothing checked:
    en: No gap is known, but no complete check has covered this period.
    es: No se conoce ninguna discrepancia, pero ninguna revisión completa ha cubierto este periodo.
  found later:
    en:
      - 1 gap that dates from this period was found after its end. A report with a later end gives its details.
      - "{count} gaps that date from this period were found after its end. A report with a later end gives their details."
    es:
      - >-
        Después del corte se encontró 1 discrepancia en lo registrado durante este periodo. Un reporte con un corte
        posterior la detalla.
      - >-
        Después del corte se encontraron {count} discrepancias en lo registrado durante este periodo. Un reporte con un
        corte posterior las detalla.
  more found later:
    en:
      - 1 more gap that dates from this period was found after its end, and is not counted here.
      - "{count} more gaps that date from this period were found after its end, and are not counted here."
    es:
      - Después del corte se encontró 1 discrepancia más de este periodo, que no se cuenta aquí.
      - "Después del corte se encontraron {count} discrepancias más de este periodo, que no se cuentan aquí."
  invoices affected:
    en:
      - "1 invoice of {clients}{worth} was affected: {faults}."
      - "{count} invoices of {clients}{worth} were affected: {faults}."
    es:
      - "Se vio afectada 1 factura de {clients}{worth}: {faults}."
      - "Se vieron afectadas {count} facturas de {clients}{worth}: {faults}."
  gaps found:
    en: ["The checks found 1 gap: {faults}.", "The checks found {count} gaps: {faults}."]
    es:
      - "Las revisiones encontraron 1 discrepancia: {faults}."
      - "Las revisiones encontraron {count} discrepancias: {faults}."
  besides: {en: "{faults}, besides {others}", es: "{faults}, además de {others}"}
  clients: {en: [1 client, "{count} clients"], es: [1 cliente, "{count} clientes"]}
  worth: {en: ", worth {amounts},", es: ", por {amounts}"}
  other currencies: {en: amounts in other currencies, es: importes en otras monedas}
  without a currency: {en: "{amount} with no currency", es: "{amount} sin moneda"}
  unknown amounts:
    en: "{amounts} (not counting {count} whose amount is not known)"
    es: "{amounts} (sin contar {count} cuyo importe se desconoce)"
  invoices faltante:
    en: "{count} missing from {copy}"
    es: ["1 faltante en {copy}", "{count} faltantes en {copy}"]
  invoices diferente:
    en: "{count} with a wrong value in {copy}"
    es: "{count} con datos incorrectos en {copy}"
  invoices duplicado:
    en: "{count} duplicated in {copy}"
    es: ["1 duplicada en {copy}", "{count} duplicadas en {copy}"]
  invoices excedente:
    en: "{count} surplus in {copy}"
    es: ["1 sobrante en {copy}", "{count} sobrantes en {copy}"]
  records faltante:
    en: ["1 record missing from {copy}", "{count} records missing from {copy}"]
    es: ["1 registro faltante en {copy}", "{count} registros faltantes en {copy}"]
  records diferente:
    en: ["1 record with a wrong value in {copy}", "{count} records with a wrong value in {copy}"]
    es: ["1 registro con datos incorrectos en {copy}", "{count} registros con datos incorrectos en {copy}"]
  records duplicado:
    en: ["1 record duplicated in {copy}", "{count} records duplicated in {copy}"]
    es: ["1 registro duplicado en {copy}", "{count} registros duplicados en {copy}"]
  records excedente:
    en: ["1 surplus record in {copy}", "{count} surplus records in {copy}"]
    es: ["1 registro sobrante en {copy}", "{count} registros sobrantes en {copy}"]

  # The second sentence: when it was detected, and how it stands.
  began: {en: "The losses began on {began} and were detected", es: "Las pérdidas comenzaron el {began} y se detectaron"}
  no beginning: {en: The problem was detected, es: El problema se detectó}
  detected: {en: "{start} on {detected}; {state}.", es: "{start} el {detected}; {state}."}
  detected by an alert:
    en: "{start} on {detected}, when a check failed and sent an alert; {state}."
    es: "{start} el {detected}, cuando una revisión falló y envió una alerta; {state}."
  all repaired:
    en: ["the 1 gap that was found had been repaired by {at}", "the {count} gaps that were found had been repaired by {at}"]
    es:
      - "la única discrepancia encontrada quedó corregida el {at}"
      - "las {count} discrepancias encontradas quedaron corregidas a más tardar el {at}"
  state:
    en: ["of the 1 gap that was found, {endings}", "of the {count} gaps that were found, {endings}"]
    es: ["de 1 discrepancia encontrada, {endings}", "de las {count} discrepancias encontradas, {endings}"]
  repaired: {en: [1 is repaired, "{count} are repaired"], es: [1 ya se corrigió, "{count} ya se corrigieron"]}
  gone from the source:
    en: [1 is gone from the source, "{count} are gone from the source"]
    es: [1 se eliminó en el origen, "{count} se eliminaron en el origen"]
  expired unrepaired:
    en: "{count} expired unrepaired"
    es: [1 venció sin corregirse, "{count} vencieron sin corregirse"]
  acknowledged:
    en: [1 is acknowledged but not repaired, "{count} are acknowledged but not repaired"]
    es: [1 se aceptó sin corregir, "{count} se aceptaron sin corregir"]
  still open: {en: [1 is still open, "{count} are still open"], es: [1 sigue pendiente, "{count} siguen pendientes"]}

  # The third sentence: how far that can be trusted.
  all checked:
    en: "The checks of {layers} covered what was written from {start} to {end}, whatever its date of issue."
    es: "Las revisiones de {layers} cubrieron lo registrado del {start} al {end}, sin importar su fecha de emisión."
  all compared:
    en: "The checks reach up to {end}, within the limits given under “What was checked”."
    es: "Las revisiones llegan hasta el {end}, con los límites que se indican en “Alcance de la revisión”."
  not all checked:
    en: "More may be affected, because the checks of {layers} did not cover the whole period: see “What was checked”."
    es: >-
      Puede haber más datos afectados, porque las revisiones de {layers} no cubrieron todo el periodo
      (véase “Alcance de la revisión”).

  # What one layer checked.
  true copy: {en: "Is {copy} a true copy of {source}?", es: "¿Es {copy} una copia fiel de {source}?"}
  never checked: {en: It has had no complete check., es: No ha tenido ninguna revisión completa.}
  not reached:
    en: "No complete check has covered this period. The last one ran on {at}."
    es: "Ninguna revisión completa ha cubierto este periodo. La última fue el {at}."
  on demand:
    en: It is checked only on request, for the clients that are named.
    es: Solo se revisa a solicitud, para los clientes que se indiquen.
  in turns:
    en: Each check takes the clients that have waited longest, as many as its limit of requests allows.
    es: Cada revisión toma a los clientes que más han esperado, tantos como permite su límite de solicitudes.
  clients too large:
    en:
      - "1 client is too large for that limit (max_requests), and was not checked: {rfcs}."
      - "{count} clients are too large for that limit (max_requests), and were not checked: {rfcs}."
    es:
      - "1 cliente excede ese límite (max_requests) y no se revisó: {rfcs}."
      - "{count} clientes exceden ese límite (max_requests) y no se revisaron: {rfcs}."
  clients not checked:
    en: ["No check of this period compared 1 client: {rfcs}.", "No check of this period compared {count} clients: {rfcs}."]
    es:
      - "Ninguna revisión de este periodo comparó a 1 cliente: {rfcs}."
      - "Ninguna revisión de este periodo comparó a {count} clientes: {rfcs}."
  more clients: {en: "{count} more", es: "{count} más"}
  last check: {en: "The last complete check ran on {at}.", es: "La última revisión completa fue el {at}."}
  only rows dated:
    en: "It covered only the records dated from {start} to {end}."
    es: "Solo cubrió los registros con fecha del {start} al {end}."
  checked at any date:
    en: "Invoices written from {start} to {end} were checked, whatever their date of issue."
    es: "Se revisaron las facturas registradas del {start} al {end}, sin importar su fecha de emisión."
  checked in part:
    en: "Invoices written from {start} to {end} were checked only in part."
    es: "Las facturas registradas del {start} al {end} solo se revisaron en parte."
  unchecked before:
    en: "Those issued before {end}{written} were not all checked."
    es: "Falta revisar las emitidas antes del {end}{written}."
  unchecked between:
    en: "Those issued from {start} to {end}{written} were not all checked."
    es: "Falta revisar las emitidas del {start} al {end}{written}."
  and written: {en: " and written from {start} to {end}", es: " y registradas del {start} al {end}"}
  the rest checked: {en: The rest were checked., es: Las demás sí se revisaron.}
  nothing later:
    en: "The last complete check ran on {at}, and does not cover what was written after {end}."
    es: "La última revisión completa fue el {at} y no cubre lo registrado después del {end}."
  retention:
    en: "The index keeps invoices for {count} days, so older ones are left out."
    es: "El índice conserva las facturas {count} días, por lo que se excluyen las más antiguas."
  pruned:
    en:
      - The index lacks at least 1 invoice that was taken as pruned for its age, and so is not counted as missing.
      - "The index lacks at least {count} invoices that were taken as pruned for their age, and so are not counted as missing."
    es:
      - Al índice le falta al menos 1 factura que se dio por depurada por su antigüedad y no se cuenta como faltante.
      - "Al índice le faltan al menos {count} facturas que se dieron por depuradas por su antigüedad y no se cuentan como faltantes."
  if never pruned:
    en: If the index does not prune, set ELK_RETENTION_DAYS=0 and check those dates again.
    es: Si el índice no se depura, configure ELK_RETENTION_DAYS=0 y vuelva a revisar esas fechas.
  only counted:
    en: >-
      For {clients}, some checks only counted the invoices (SOURCE_METHOD=counts), apart from those that Syntage had
      written since the check before. Among the rest, a wrong value would not be seen, and a surplus could hide a loss.
    es: >-
      Para {clients}, algunas revisiones solo contaron las facturas (SOURCE_METHOD=counts), salvo las que Syntage había
      registrado desde la revisión anterior. Entre las demás no se vería un dato incorrecto, y un sobrante podría ocultar
      un faltante.
  clients not compared:
    en: ["The last check could not compare 1 client.", "The last check could not compare {count} clients."]
    es: ["La última revisión no pudo comparar a 1 cliente.", "La última revisión no pudo comparar a {count} clientes."]
  failing:
    en: "Since {at}, every check has failed or been incomplete."
    es: "Desde el {at}, todas las revisiones han fallado o quedado incompletas."
  overdue: {en: The next check is overdue., es: La siguiente revisión está atrasada.}
  to check the rest: {en: "To check the rest:", es: "Para revisar lo que falta:"}

  # Notes beside the tables.
  gap note:
    en: A gap is one record that one copy lacks, has wrong or has twice, so an invoice may have several gaps.
    es: >-
      Una discrepancia es un registro que en una copia falta, es incorrecto o está duplicado, por lo que una factura
      puede tener varias.
  gap note without invoices:
    en: A gap is one record that one copy lacks, has wrong, has twice or should not have.
    es: Una discrepancia es un registro que en una copia falta, es incorrecto, está duplicado o sobra.
  acknowledged note:
    en: "An acknowledged gap is not repaired: someone has accepted it as it is."
    es: "Una discrepancia aceptada no está corregida: alguien decidió dejarla como está."
  money note:
    en: Each invoice counts once, at its total. What is left is open, acknowledged or expired.
    es: Cada factura cuenta una sola vez, por su total. “Sin corregir” incluye lo pendiente, lo aceptado y lo vencido.
  shared note:
    en:
      - 1 invoice is between two clients. It counts under each here, and once in the total.
      - "{count} invoices are between two clients. They count under each here, and once in the total."
    es:
      - Hay 1 factura entre dos clientes. Aquí cuenta para cada uno, y en el total una sola vez.
      - Hay {count} facturas entre dos clientes. Aquí cuentan para cada uno, y en el total una sola vez.
  timeline note:
    en: >-
      Detection counts from when a record was written until a check found the gap, or until an alert told of the
      outage, so it is 0 for what was lost after that alert. Repair counts from detection until a check found the
      record right.
    es: >-
      La detección se cuenta desde que se registró el dato hasta que una revisión encontró la discrepancia, o hasta que
      una alerta avisó de la caída, por lo que es 0 para lo que se perdió después de esa alerta. La corrección se cuenta
      desde la detección hasta que una revisión confirmó el dato correcto.
  systems note:
    en: The log is the warehouse's table of invoices, the index is their searchable copy, and the model is built from the log.
    es: >-
      La bitácora es la tabla de facturas del almacén de datos, el índice es su copia para búsquedas y el modelo se
      construye a partir de la bitácora.

# The Spanish of each English label, and of each stored name and value that the workbook shows.
labels:
  Mexico City: Ciudad de México
  the log: la bitácora
  the index: el índice
  the model: el modelo
  the items table: la tabla de conceptos
  Is every invoice of the log in the index?: ¿Están en el índice todas las facturas de la bitácora?
  Is every invoice of Syntage in the log?: ¿Están en la bitácora todas las facturas de Syntage?
  Is every invoice of the log in the model?: ¿Están en el modelo todas las facturas de la bitácora?
  Is every line item of Syntage in the items table?: ¿Están en la tabla de conceptos todos los conceptos de Syntage?

  # Titles.
  Summary: Resumen
  Timeline: Cronología
  Money: Importes
  Money by client: Importes por cliente
  By layer: Por capa
  By client: Por cliente
  Losses by hour of writing: Pérdidas por hora de registro
  Open gaps over time: Discrepancias sin corregir a lo largo del tiempo
  What was checked: Alcance de la revisión

  # Sheets.
  faltantes: Discrepancias
  summary: Resumen
  coverage: Alcance
  money: Importes
  money_by_client: Importes por cliente
  by_layer: Por capa
  by_client: Por cliente
  by_hour: Por hora
  backlog: Evolución
  wrong_values: Datos incorrectos

  # The summary.
  measure: concepto
  value: valor
  what happened: qué pasó
  period from: inicio del periodo
  as of: fecha de corte
  time zone: zona horaria
  only these clients: solo estos clientes
  only these groups: solo estos grupos
  gaps: discrepancias
  invoices: facturas
  clients: clientes
  repaired: corregidas
  gone from the source: eliminadas en el origen
  expired unrepaired: vencidas sin corregir
  acknowledged: aceptadas
  still open: pendientes
  first loss, as written: primera pérdida (fecha de registro)
  last loss, as written: última pérdida (fecha de registro)
  first failed check: primera revisión fallida
  first alert of a failed check: primera alerta de una revisión fallida
  first detected: primera detección
  first gap identified: primera discrepancia identificada
  last repair confirmed: última corrección confirmada
  time to detect, median: tiempo de detección, mediana
  time to detect, longest: tiempo de detección, máximo
  time to repair, median: tiempo de corrección, mediana
  time to repair, longest: tiempo de corrección, máximo

  # The other tables.
  RFC: RFC
  layer: capa
  question: pregunta
  what was checked: qué se revisó
  command to check the rest: comando para revisar lo que falta
  fault: problema
  missing: faltante
  wrong value: dato incorrecto
  surplus: sobrante
  duplicated: duplicado
  currency: moneda
  amount: importe
  invoices left: facturas sin corregir
  amount left: importe sin corregir
  amount not known: importe desconocido
  no currency: sin moneda
  from: desde
  day: día
  hour: hora
  time: fecha y hora
  open: sin corregir

  # The columns of the sheets of gaps and of wrong values.
  rfc: RFC
  uuid: folio fiscal (UUID)
  id: id
  issuedat: fecha de emisión
  load_dts: registro en la bitácora
  createdat: alta en Syntage
  diagnostico: diagnóstico
  first_seen: identificada el
  dias: días en que se observó
  intentos: intentos de reproceso
  estado: estado
  id_en_syntage: id en Syntage
  clave: clave
  tipo: problema
  columnas: campos incorrectos
  closed_at: cerrada el
  evidencia: motivo del cierre
  dias_de_logs: días restantes de logs
  column_name: campo
  expected: valor esperado
  found: valor encontrado

  # The values of diagnostico, estado, tipo and evidencia.
  gap: discrepancia
  backfill_probable: posible carga en curso
  abierto: pendiente
  en_reproceso: en reproceso
  agotado: intentos agotados
  aceptado: aceptada
  resuelto: resuelta
  vencido: vencida
  faltante: faltante
  diferente: dato incorrecto
  excedente: sobrante
  duplicado: duplicado
  encontrado: corregida
  eliminado: eliminada en el origen
