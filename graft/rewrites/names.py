"""Given names that a problem seldom means as anything else. May, Mark, Penny, Austin and their like are left out."""

from collections.abc import Iterable

_MALE = """
Aaron Abdul Abe Adam Adil Adrian Ahmad Ahmed Aidan Aiden Akira Alan Albert Alberto Alec Alejandro Alfie Alfonso Alfred
Allan Allen Alvin Amir Amos Anders Andre Andres Andrew Andy Angelo Anthony Anton Antonio Archie Arjun Armando Arnie
Arnold Arthur Arturo Asher Barney Barry Bart Ben Benjamin Benny Benson Bernard Bert Billy Blaine Bob Bobby Boris Brad
Braden Bradley Brady Brandon Brayden Brendan Brennan Brent Brett Brian Bruce Bruno Bryan Bryce Byron Caleb Calvin Carl
Carlos Carson Cecil Cedric Cesar Charles Clark Clifford Clint Clyde Cody Colby Cole Colin Connor Conor Conrad Craig
Curtis Cyrus Dalton Damian Damien Damon Dan Daniel Danny Dante Darius Darrell Darren Darryl Daryl Dave David Dennis
Derek Derrick Dexter Diego Dmitri Dominic Donald Doug Douglas Duncan Dustin Dwayne Dwight Dylan Ed Eddie Edgar Edmund
Eduardo Edward Edwin Eli Elijah Elliot Elliott Emil Emmanuel Enrique Eric Erik Ernest Ernie Ethan Eugene Evan Everett
Ezra Fabian Felix Fernando Finn Floyd Francis Fred Freddie Freddy Frederick Gabe Gabriel Garrett Gary Gavin Geoff George
Gerald Gerard Gerry Gilbert Giovanni Glenn Gordon Graham Greg Gregory Gus Gustavo Hal Hank Hans Harold Harry Harvey
Hassan Hector Henry Herbert Herman Hiroshi Howard Hugh Hugo Ian Igor Irving Isaac Isaiah Ismael Ivan Jack Jacob Jacques
Jaime Jake Jamal James Jared Jarod Jason Javier Jayden Jed Jeff Jeffrey Jeremiah Jeremy Jerome Jerry Jim Jimmy Joe Joel
Joey Johan John Johnny Jon Jonah Jonas Jonathan Jorge Jose Joseph Josh Joshua Juan Julian Julio Julius Justin Karl Keith
Ken Kenji Kenneth Kenny Kevin Kirk Kurt Kyle Landon Larry Lars Lawrence Leon Leonard Leroy Lester Levi Lewis Liam Lionel
Lloyd Logan Lorenzo Louie Louis Luca Lucas Luis Luke Malcolm Manny Manuel Marc Marco Marcus Mario Marlon Martin Marvin
Mateo Matt Matthew Maurice Melvin Micah Michael Miguel Mike Milo Milton Mitch Mitchell Mohamed Mohammed Morris Murray
Nate Nathan Nathaniel Ned Neil Nicholas Nick Nicolas Nigel Noah Nolan Norman Oliver Omar Oscar Otto Owen Pablo Patrick
Paul Pedro Percy Pete Peter Phil Philip Phillip Pierre Quentin Quincy Rafael Rahul Raj Ralph Ramon Randy Raphael Rashid
Raul Ravi Raymond Reggie Reuben Ricardo Richard Rick Ricky Robbie Robert Roberto Rodney Roger Rohan Roland Ron Ronald
Ross Roy Ruben Rudy Rupert Russ Russell Ryan Sal Salvador Samir Samuel Scott Sean Sebastian Sergio Seth Shane Shawn
Sheldon Silas Simon Spencer Stan Stanley Stephen Steve Steven Stuart Tariq Ted Terrence Theo Theodore Thomas Tim Timmy
Timothy Tobias Toby Todd Tom Tommy Tony Travis Trent Trevor Trey Tristan Tyler Tyrone Tyson Vernon Victor Vikram Vince
Vincent Wallace Wally Walter Warren Wayne Wendell Wesley Wilbur William Willie Willy Wyatt Xavier Yusuf Zach Zachary
Zack Zane Zeke
"""
_FEMALE = """
Abby Abigail Ada Adele Adriana Agatha Agnes Aimee Aisha Alana Alexandra Alice Alicia Alina Alison Aliyah Allie Allison
Alma Alyson Alyssa Amalia Amanda Amara Amelia Amira Amy Ana Anastasia Andrea Angela Angelica Angie Anika Anita Ann Anna
Annabelle Anne Annette Annie Annika Ariana Ashley Astrid Audrey Ava Barbara Beatrice Becca Becky Belinda Bella
Bernadette Bernice Beth Bethany Betsy Betty Beverly Bianca Bonnie Bree Brenda Brianna Bridget Britney Brittany Brooke
Caitlin Camila Camille Candace Candice Cara Carina Carla Carlotta Carly Carmen Carol Caroline Carolyn Carrie Cassandra
Cassidy Cassie Catherine Cathy Cecilia Celia Celine Charlene Chelsey Cheryl Chloe Christina Christine Cindy Claire Clara
Clarissa Claudia Colleen Connie Cora Corinne Courtney Cynthia Daniela Daniella Danielle Daphne Darla Darlene Deanna
Debbie Debby Deborah Debra Delia Delilah Della Denise Desiree Diana Diane Dina Dolores Donna Dora Doris Dorothy Edith
Edna Eileen Elaina Elaine Eleanor Elena Elisa Elisabeth Elise Eliza Elizabeth Ella Ellen Ellie Eloise Elsa Emilia Emily
Emma Erica Erika Erin Estelle Esther Ethel Eunice Eva Evelyn Farah Fatima Felicia Fiona Frances Francesca Francine Freya
Gabby Gabriela Gabriella Gabrielle Gail Gemma Georgina Geraldine Gertrude Gina Giselle Gladys Gloria Greta Gretchen Gwen
Hailey Haley Hanna Hannah Harriet Heidi Helen Hilary Hillary Ida Imani Ines Ingrid Irene Isabel Isabella Isabelle Isla
Jackeline Jacqueline Jana Jane Janelle Janet Janice Janie Janine Jeanette Jeanne Jen Jenifer Jenna Jennifer Jenny
Jessica Jill Jillian Joan Joanna Joanne Jocelyn Jolene Josephine Josie Joyce Juanita Judith Judy Julia Juliana Julianne
Julie Juliet Kaitlyn Kara Karen Kari Karina Karla Kate Katelyn Katherine Kathleen Kathryn Kathy Katie Katrina Katy Kayla
Kaylee Keisha Kelsey Kelsie Kendra Kiara Kimberly Kira Kirsten Krista Kristen Kristin Kristina Kylie Lacey Lana Lara
Laura Lauren Laurie Layla Leah Leanne Leila Lena Libby Lila Lillian Lilly Lina Linda Lindsay Lindsey Lisa Liz Liza
Lizzie Lizzy Lois Lola Loretta Lori Lorraine Louisa Louise Lucia Lucille Lucy Lydia Lynn Mabel Maddie Madeleine Madeline
Maggie Mallory Mandy Mara Marcella Marcia Marcie Marcy Margaret Margo Maria Mariah Mariana Marianne Marie Marilyn Marisa
Marissa Marjorie Marla Marlene Marsha Marta Martha Martina Mary Maryam Matilda Maureen Mavis Maxine Maya Meg Megan
Meghan Melanie Melinda Melissa Meredith Mia Michaela Michelle Mila Mildred Millie Mimi Mindy Miranda Miriam Molly Mona
Monica Muriel Myra Nadia Nadine Nancy Naomi Natalia Natalie Natasha Nell Nellie Nicole Nikki Nina Noelle Nora Norma Olga
Olivia Paige Pam Pamela Patricia Paula Pauline Peggy Penelope Phoebe Phyllis Polly Priscilla Priya Rachael Rachel Ramona
Raquel Rebecca Regina Rena Renee Rhonda Rita Roberta Rosa Rosalind Rosanna Rosie Roxanne Ruth Sabrina Sadie Sally
Samantha Sandra Sara Sarah Selena Serena Shannon Sharon Shawna Sheila Shelly Shirley Silvia Simone Sofia Sonia Sonja
Sonya Sophia Sophie Stacey Stacy Stella Stephanie Susan Susanna Susie Suzanne Suzie Suzy Sylvia Tabitha Talia Tamara
Tammy Tania Tanya Tara Tasha Tatiana Teresa Tess Tessa Thelma Theresa Tina Tonya Tori Tracey Tricia Trina Trisha Trixie
Ursula Valentina Valerie Vanessa Vera Veronica Vicki Vicky Vivian Wanda Wendy Whitney Willa Winnie Yasmin Yolanda Yvette
Yvonne Zara Zelda Zoe Zoey
"""
_EITHER = """
Alex Alexis Ali Avery Bailey Blake Cameron Casey Charlie Chris Corey Cory Dana Devin Frankie Jackie Jamie Jean Jesse
Jessie Jo Jody Kai Kelly Kendall Kim Lee Leslie Morgan Quinn Riley Ronnie Rory Sam Sammy Sasha Shelby Skyler Terry Tracy
"""
GENDER = {
    name: gender
    for gender, names in (("male", _MALE), ("female", _FEMALE), ("either", _EITHER))
    for name in names.split()
}

# The names that twins bring in. None ends in "s", so a possessive is always "'s".
_FRESH = {
    "male": "Aaron Bruno Caleb Derek Diego Edgar Felix Gavin Hassan Ivan Jamal Kenji Liam Mateo Nathan Omar Pablo Ravi "
    "Samuel Tariq Trevor Vincent Walter Xavier Yusuf Zachary",
    "female": "Aisha Bianca Camila Daphne Elena Fatima Fiona Greta Hannah Ingrid Julia Keisha Leila Miriam Nadia Olga "
    "Priya Rachel Simone Talia Ursula Vanessa Wanda Yasmin Zara",
    "either": "Alex Avery Cameron Casey Jamie Kai Quinn Riley Rory Sasha Skyler",
}
FRESH = {gender: tuple(names.split()) for gender, names in _FRESH.items()}

# Each line may be one person. Forms that start alike, such as Tim and Timothy, need no line.
_FORMS = """
bob bobby rob robbie robert bert|bill billy will willy willie william liam|jim jimmy james jamie|jack john johnny jon
|dick rick ricky richard|ted teddy ed eddie edward ned theo theodore|tony anthony antonio|hank harry henry harold
|liz lizzie lizzy beth betty betsy eliza elizabeth|peggy meg maggie margaret|becky becca rebecca|mike michael
|tom tommy thomas|joe joey joseph|jake jacob|kate katie kathy cathy katherine catherine|andy drew andrew|chuck charles
|peter pete pierre pedro|james jacques|john jean juan
|larry lawrence|mandy amanda|tina christina|sue susan susie suzy|abby abigail|bella isabella|tricia trisha patricia
"""
_ALIASES = [frozenset(line.split()) for line in _FORMS.split("|")]


def aliases(name: str) -> frozenset[str]:
    """Other forms of `name`, in lower case."""
    return frozenset().union(*(forms for forms in _ALIASES if name.lower() in forms)) - {name.lower()}


def unused(names: Iterable[str], words: frozenset[str]) -> list[str]:
    """Those of `names` that start like none of `words`, so that none can pass for a form of one."""
    starts = {word[:3] for word in words}
    return [name for name in names if name[:3].lower() not in starts]
