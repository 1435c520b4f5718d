-- An id that has moved out is judged only as a row of the model.
SELECT id, logged, due, copies, out_of_date FROM {candidates} WHERE id NOT IN (SELECT id FROM {moved_out})
UNION ALL
SELECT id, FALSE, FALSE, copies, FALSE FROM {candidates} WHERE in_window AND id IN (SELECT id FROM {moved_out})
